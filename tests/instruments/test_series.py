import math
import signal
import threading
from dataclasses import replace

import nanonispy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import afmgraph
from afmgraph import InputError
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph_client.instruments import InstrumentError, Nanonis, Plan, dry_run, series
from afmgraph_client.live import Action, Advice, Update
from instruments.bench import PATIENT, PLAN, changes

FINE = Plan(start=1.4, lowest=1.0, step=0.2)


@given(st.floats(-5, 10), st.floats(0, 4), st.floats(0.05, 1))
def test_a_plans_heights_keep_its_limits(lowest, span, step):
    plan = Plan(start=min(lowest + span, 10), lowest=lowest, step=step)
    assert plan.heights[0] == plan.start
    assert lowest <= plan.heights[-1] < lowest + step
    assert np.allclose(np.diff(plan.heights), -step)


@pytest.mark.parametrize(
    "slip",
    [
        {"step": 10},
        {"step": 0},
        {"start": 150},
        {"lowest": 2.0},
        {"bias": 20},
        {"max_current": 1e-10},
        *({name: math.nan} for name in vars(PLAN)),
    ],
    ids=str,
)
def test_a_slip_in_the_plan_is_refused(slip):
    with pytest.raises(InputError, match=next(iter(slip)).replace("_", "-")):
        replace(PLAN, **slip)


def test_the_folder_reads_back_in_the_instruments_coordinates(make_bench, tmp_path):
    bench = make_bench(drift=(0, 0, 0))
    outcome = bench.run(tmp_path, FINE)
    scan = afmgraph.read_scan(tmp_path)
    assert (outcome.ending, len(outcome.frames), bench.state()) == ("complete", 3, "restored")
    assert scan.heights == pytest.approx([1.0, 1.2, 1.4])
    assert (scan.amplitude, scan.warnings) == (pytest.approx(1.0), ())
    pixels = np.argwhere(np.ones((16, 16)))[:, ::-1] * scan.pixel_size
    x, y = (scan.placement.to_instrument(pixels) - bench.scope.sample[:2]).T
    assert scan.df[0].ravel() == pytest.approx(x + 10 * y + 100, abs=0.05)
    theirs = nanonispy2.read.Scan(str(outcome.frames[-1]))
    assert np.array_equal(theirs.signals["Frequency_Shift"]["forward"], scan.df[0])
    assert outcome.frames[-1].read_bytes().endswith(4 * 16 * 16 * b"\xff")  # the backward pass


def test_every_move_keeps_the_limits_and_the_order_is_safe(make_bench, tmp_path):
    bench = make_bench(drift=(0, 0, 0))
    scope, moves = bench.scope, []

    def watch(name):
        if bench.sent and bench.sent[-1][0] == "ZCtrl.ZPosSet":
            moves.append((bench.z_before, scope.height))
        bench.z_before = scope.height
        if name in ("Bias.Set", "FolMe.XYPosSet"):
            assert not scope.feedback
            assert scope.height == pytest.approx(FINE.travel_height, abs=1e-3)
        if name == "ZCtrl.OnOffSet":
            assert (scope.bias, *scope.position) == pytest.approx((0.1, *bench.spot))

    bench.before = watch
    bench.run(tmp_path, FINE)
    before, after = np.transpose(moves)
    assert np.abs(after - before).max() <= FINE.step + 1e-3
    assert after[after < before].min() == pytest.approx(FINE.lowest, abs=1e-3)
    biases = [0.1] + [values[0] for name, values in bench.sent if name == "Bias.Set"]
    assert np.abs(np.diff(biases)).max() <= 0.0501
    assert min(biases) == 0


@pytest.mark.parametrize("drift", [0.04, -0.04])
def test_vertical_drift_does_not_add_up(make_bench, tmp_path, drift):
    bench, plan = make_bench(drift=(0, 0, drift)), Plan(start=2, lowest=1, step=0.125)
    first = bench.scope.sample[2]
    bench.run(tmp_path, plan)
    assert abs(bench.scope.sample[2] - first) > 1
    assert bench.heights == pytest.approx(plan.heights, abs=0.07)


def test_a_dry_run_changes_nothing(bench):
    text = dry_run(Nanonis(bench), FINE)
    assert "+1.40 +1.20 +1.00 Å" in text
    assert "10 pA at 0.1 V" in text
    assert "50 pm ± 20%" in text
    assert not any(changes(name) for name, _ in bench.sent)


def test_a_folder_in_use_is_refused(bench, tmp_path):
    (tmp_path / "frame_001.sxm").write_text("last night")
    with pytest.raises(InputError, match="not an empty folder"):
        bench.run(tmp_path)
    assert not bench.sent


def test_a_full_disk_ends_the_run_with_the_state_restored(bench, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(series, "write_frame", full)
    with pytest.raises(OSError, match="No space"):
        bench.run(tmp_path)
    assert (len(bench.heights), bench.state()) == (1, "restored")


def test_ctrl_c_again_and_again_does_not_cut_the_restoring_short(bench, tmp_path):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    bench.before = lambda _: signal.raise_signal(signal.SIGINT) if bench.heights[1:] else None
    outcome = bench.run(tmp_path)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (outcome.ending, len(outcome.frames), bench.state()) == ("interrupted", 1, "restored")


def test_a_stop_during_the_reference_leaves_the_feedback_on(bench, tmp_path):
    stop = threading.Event()
    bench.when(lambda: bench.clock.seconds > 0, stop.set)
    assert bench.run(tmp_path, stop=stop).ending == "interrupted"
    assert not any(changes(name) for name, _ in bench.sent)


@pytest.mark.parametrize(
    ("raised", "seen"), [(ZeroDivisionError, InstrumentError), (SystemExit, SystemExit)]
)
def test_any_exception_withdraws(bench, tmp_path, raised, seen):
    def fail():
        raise raised

    bench.when(bench.scanning(1), fail)
    with pytest.raises(seen):
        bench.run(tmp_path)
    assert bench.state() == "withdrawn"


def test_a_scan_stopped_at_the_controller_is_saved_and_ends_the_run(bench, tmp_path):
    bench.when(lambda: (bench.scope.row or 0) > 4, lambda: setattr(bench.scope, "row", None))
    outcome = bench.run(tmp_path)
    assert (outcome.ending, bench.state()) == ("interrupted", "restored")
    assert 0 < np.isnan(afmgraph.read_scan(outcome.frames).df).mean() < 1


@pytest.fixture(scope="module")
def advising():
    """A session that gives this advice, or calls this function, for each frame in turn."""
    scan = afmgraph.read_scan(DEMO_SCAN)
    scan = replace(scan, df=scan.df[:, :32, :32])
    graph = afmgraph.load_model(thorough=False).predict(scan)

    class Scripted:
        def __init__(self, *script):
            self.script, self.heights = iter(script), []

        def add(self, image, height, *_):
            self.heights.append(height)
            action = step() if callable(step := next(self.script)) else step
            return Update(graph=graph, advice=Advice(Action(action), "As scripted."), scan=scan)

    return Scripted


@pytest.mark.parametrize("advice", ["enough", "tip_changed"])
def test_advice_ends_a_run_and_does_nothing_else(make_bench, advising, tmp_path, advice):
    plain = make_bench()
    plain.run(tmp_path / "plain", FINE)
    bench = make_bench()
    outcome = bench.run(tmp_path / "early", FINE, advising("closer", advice))
    assert (outcome.ending, len(outcome.frames), bench.state()) == (advice, 2, "restored")
    assert bench.sent == plain.sent[: len(bench.sent)]
    assert (tmp_path / "early" / "result.json").exists()

    bench = make_bench()
    bench.run(tmp_path / "all", FINE, advising(*3 * [advice]), all_heights=True)
    assert bench.sent == plain.sent


def test_a_failed_prediction_does_not_stop_the_recording(bench, advising, tmp_path, caplog):
    outcome = bench.run(tmp_path, FINE, advising(lambda: 1 / 0, "closer", lambda: 1 / 0))
    assert (outcome.ending, len(outcome.frames)) == ("complete", 3)
    assert outcome.update is not None
    assert "frame_003.sxm is saved, but its prediction failed" in caplog.text


def test_nor_does_one_that_hangs(bench, advising, tmp_path):
    released, last = threading.Event(), threading.Event()
    session = advising(lambda: released.wait(PATIENT) and "closer", "closer", last.set)
    outcome = bench.run(tmp_path, FINE, session, bench.timing(prediction=0))
    assert (outcome.ending, len(outcome.frames), outcome.update) == ("complete", 3, None)
    released.set()
    assert last.wait(PATIENT)
    assert session.heights == pytest.approx(FINE.heights)
