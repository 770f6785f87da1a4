"""A fault at every command of a two-frame run."""

import math
import socket
import threading
from itertools import count

import pytest

from afmgraph_client.instruments import InstrumentError, Nanonis, acquire
from afmgraph_client.instruments.nanonis import Connection, wire
from afmgraph_client.instruments.simulated import Server
from afmgraph_client.instruments.simulated.controller import HOST
from instruments.bench import PATIENT, PLAN, Bench, changes


def images(folder):
    """What follows the header, which holds the time."""
    return [path.read_bytes().partition(b"\x1a\x04")[2] for path in sorted(folder.glob("*.sxm"))]


@pytest.fixture(scope="module")
def clean(port, tmp_path_factory):
    """The commands of a run without faults, the frames on disk before each, and all the frames."""
    folder, bench, saved = tmp_path_factory.mktemp("clean"), Bench(port), []
    bench.before = lambda _: saved.append(len(images(folder)))
    assert bench.run(folder).ending == "complete"
    return [name for name, _ in bench.sent], saved, images(folder)


def failing(bench, faults):
    """Give the commands with these numbers these faults."""
    bench.direct = min(faults) - 1
    bench.before = lambda _: faults.get(len(bench.sent))


def test_the_run_uses_every_command_but_those_for_trouble(clean):
    unused = {"ZCtrl.Withdraw", "Util.VersionGet", "Signals.InSlotsGet"}
    assert set(wire.COMMANDS) - set(clean[0]) == unused


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["error", "dropped before", "dropped during", "silence"])
def test_no_fault_crashes_the_tip_or_loses_a_frame(port, clean, tmp_path, fault):
    names, saved, frames = clean
    for index, name in enumerate(names):
        bench, folder = Bench(port), tmp_path / str(index)
        failing(bench, {index: fault})
        with pytest.raises(InstrumentError, match=name) as raised:
            bench.run(folder)
        after = [name for name, _ in bench.sent[index + 1 :]]
        if (folder / "plan.txt").exists():
            assert after[0] == "ZCtrl.Withdraw", (index, name)
            assert "The tip is withdrawn" in str(raised.value)
            assert bench.state() == "withdrawn", (index, name)
        else:
            assert not any(changes(name) for name, _ in bench.sent)
            assert bench.state() == "restored"
        kept = images(folder)
        assert len(kept) >= saved[index], (index, name)
        assert kept == frames[: len(kept)], (index, name)


def test_every_reply_may_come_in_pieces(bench, clean, tmp_path, monkeypatch):
    # Loopback joins packets again if the reader is slow, so the pieces are cut where they arrive.
    whole, sizes = socket.socket.recv, count()
    monkeypatch.setattr(socket.socket, "recv", lambda s, n: whole(s, min(n, 1 + next(sizes) % 23)))
    assert bench.run(tmp_path).ending == "complete"
    assert next(sizes) > 4 * len(bench.sent)
    assert images(tmp_path) == clean[2]
    assert bench.state() == "restored"


@pytest.mark.parametrize("fault", ["error", "dropped before", "dropped during", "silence"])
def test_withdrawing_survives_a_second_fault(port, clean, tmp_path, fault):
    first = clean[0].index("Scan.Action") + 1
    for later in range(1, 9):
        bench = Bench(port)
        failing(bench, {first: "dropped before", first + later: fault})
        with pytest.raises(InstrumentError, match="The tip is withdrawn"):
            bench.run(tmp_path / str(later))
        assert bench.state() == "withdrawn"


def test_a_frame_is_kept_if_the_way_back_fails(bench, clean, tmp_path):
    failing(bench, {clean[0].index("FolMe.XYPosSet"): "error"})
    with pytest.raises(InstrumentError):
        bench.run(tmp_path)
    assert images(tmp_path) == clean[2][:1]


def test_an_outage_is_waited_out(bench, clean, tmp_path):
    first = clean[0].index("Scan.Action") + 1
    failing(bench, dict.fromkeys(range(first, first + 6), "dropped before"))
    with pytest.raises(InstrumentError, match="The tip is withdrawn"):
        bench.run(tmp_path)
    assert bench.state() == "withdrawn"


def test_without_any_connection_it_calls_for_help_and_safe_tip_acts(bench, clean, tmp_path, caplog):
    first = clean[0].index("Scan.Action") + 1
    bench.before = lambda _: "dropped before" if len(bench.sent) >= first else None
    with pytest.raises(InstrumentError, match="WITHDRAW THE TIP BY HAND"):
        bench.run(tmp_path, timing=bench.timing(rescue=5))
    assert "by hand now" in caplog.text
    while not (bench.scope.safe_tip_fired or bench.scope.crashed):
        bench.clock.sleep(0.1)
        bench.controller.advance()
    assert not bench.scope.crashed


def test_it_withdraws_through_the_spare_port(bench, tmp_path):
    released = threading.Event()

    class Hanging(Server):
        def answer(self, client, name, body, wants_reply):
            if name == "FolMe.XYPosSet":
                client.shutdown(socket.SHUT_RDWR)
                released.wait(PATIENT)
            else:
                super().answer(client, name, body, wants_reply)

    with (
        Hanging(bench.controller) as first,
        Connection(HOST, first.port, bench.server.port, timeout=PATIENT) as connection,
    ):
        with pytest.raises(InstrumentError, match="The tip is withdrawn"):
            acquire(Nanonis(connection), PLAN, tmp_path, timing=bench.timing())
        assert bench.state() == "withdrawn"
        released.set()


@pytest.mark.slow
def test_ctrl_c_at_any_command_restores_the_state(port, clean, tmp_path):
    names, saved, frames = clean
    # A stop is only looked at between readings, and each reading starts with this command.
    for index in (i for i, name in enumerate(names) if name == "Signals.ValsGet" or changes(name)):
        bench, folder, stop = Bench(port), tmp_path / str(index), threading.Event()
        bench.direct = math.inf
        bench.when(lambda: len(bench.sent) == index, stop.set)  # noqa: B023 (used at once)
        outcome = bench.run(folder, stop=stop)
        assert bench.state() == "restored", index
        assert saved[index] <= len(outcome.frames) <= saved[index] + 1
        assert images(folder) == frames[: len(outcome.frames)]
