"""The bytes, against the specification's example and the vendor's own client."""

import socket
import struct

import nanonis_spm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afmgraph_client.instruments import InstrumentError, Nanonis
from afmgraph_client.instruments.nanonis import Connection, wire
from afmgraph_client.instruments.simulated import Server
from afmgraph_client.instruments.simulated.controller import HOST
from instruments.bench import PATIENT

ARGUMENTS = {
    "AtomTrack.StatusGet": (1,),
    "Bias.Set": (-0.25,),
    "FolMe.XYPosGet": (1,),
    "FolMe.XYPosSet": (5e-9, -7e-9, 0),
    "PLL.AmpCtrlSetpntGet": (1,),
    "Scan.Action": (0, 1),
    "Scan.FrameDataGrab": (76, 1),
    "Signals.ValsGet": ([0, 75], 1),
    "ZCtrl.OnOffSet": (1,),
    "ZCtrl.Withdraw": (1, 2000),
    "ZCtrl.ZPosSet": (-1.4e-8,),
}


class Tapped:
    """A socket that keeps what passes through it."""

    def __init__(self, connected):
        self.connected, self.request, self.reply = connected, b"", b""

    def send(self, data):
        self.request += data
        self.connected.sendall(data)

    def recv(self, size):
        data = self.connected.recv(size, socket.MSG_WAITALL) if size else b""
        assert len(data) == size  # or the vendor's client would spin forever
        self.reply += data
        return data

    def settimeout(self, _):
        pass


def flat(values):
    return [item for value in values for item in np.ravel(value).tolist()]


def with_counts(layout, values):
    """The vendor's client also returns the lengths that precede strings and arrays."""
    for kind, value in zip(layout.rstrip("*"), values, strict=True):
        if kind == "n":
            yield sum(4 + len(name) for name in value)
        yield from value.shape if kind == "m" else [len(value)] if kind in "snvw" else []
        yield value


# The vendor's client no longer has the command of early releases.
@pytest.mark.parametrize("name", sorted(wire.COMMANDS.keys() - {"Signals.InSlotsGet"}))
def test_the_vendors_client_sends_and_reads_the_same(bench, name):
    bench.scope.feedback, bench.scope.image[:] = False, np.arange(256).reshape(16, 16)
    arguments, (request, reply) = ARGUMENTS.get(name, ()), wire.COMMANDS[name]
    with socket.create_connection((HOST, bench.server.port), PATIENT) as connected:
        vendor = nanonis_spm.Nanonis(tap := Tapped(connected))
        if name == "Scan.PropsGet":
            # Its own method expects a later release's reply, of which these are the first values.
            answer = vendor.quickSend(name, [], [], ["I", "I", "I", "i", "*-c", "i", "*-c"])
        elif name == "Util.VersionGet":
            # Its own method cannot parse the layout that it documents, which is this.
            answer = vendor.quickSend(name, [], [], ["i", "*-c", "i", "*-c", "I", "I"])
        else:
            copies = [list(value) if isinstance(value, list) else value for value in arguments]
            answer = getattr(vendor, name.replace(".", "_"))(*copies)
    error, _, theirs = answer
    assert error == ""
    assert tap.request == wire.message(name, wire.pack(request, arguments), wants_reply=True)
    assert flat(theirs) == flat(with_counts(reply, bench.call(name, *arguments)))


def test_the_vendors_client_sees_an_error(bench):
    with socket.create_connection((HOST, bench.server.port), PATIENT) as connected:
        error, _, _ = nanonis_spm.Nanonis(Tapped(connected)).ZCtrl_ZPosSet(0.0)
    assert "not possible now" in error


def test_the_specifications_example():
    name = b"FolMe.XYPosGet".ljust(32, b"\0")
    request = wire.message("FolMe.XYPosGet", wire.pack("I", [1]), wants_reply=True)
    assert request == name + bytes.fromhex("00000004 0001 0000 00000001")
    body = bytes.fromhex("3E35798EE2308C3A BE35798EE2308C3A 00000000 00000000")
    values, error = wire.split_reply(body)
    assert (wire.unpack("dd", values), error) == ([5e-9, -5e-9], None)


def test_the_driver_uses_the_specifications_enumerations(bench):
    nanonis = Nanonis(bench)
    assert nanonis.setup().frame.angle == -bench.controller.settings["Scan.FrameGet"][4]
    assert bench.call("ZCtrl.StatusGet") == [2]
    nanonis.set_feedback(False)
    assert (bench.call("ZCtrl.StatusGet"), nanonis.read().feedback) == ([4], True)
    nanonis.start_scan()
    nanonis.image()
    nanonis.stop()
    nanonis.withdraw()
    assert bench.call("ZCtrl.StatusGet") == [1]
    sent = [entry for entry in bench.sent if entry[0] in ("Scan.Action", "Scan.FrameDataGrab")]
    assert [arguments for _, arguments in sent] == [(0, 1), (76, 1), (1, 1)]


@given(st.sampled_from(sorted(wire.COMMANDS.values())), st.binary(max_size=64))
def test_any_bytes_are_read_or_refused(layouts, body):
    try:
        values = wire.unpack(layouts[1], wire.split_reply(body + bytes(8))[0])
    except ValueError:
        return
    assert len(values) == len(layouts[1].rstrip("*"))


@given(st.binary(max_size=40), st.text(st.characters(min_codepoint=32, max_codepoint=255)))
def test_an_error_is_found_after_any_values(values, description):
    assert wire.split_reply(values + wire.error_block(description)) == (values, description or None)


def call_with_reply(bench, name, reply):
    class Fixed(Server):
        def answer(self, client, *_):
            client.sendall(reply)

    with Fixed(bench.controller) as server, Connection(HOST, server.port, timeout=PATIENT) as line:
        return line.call(name)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (wire.message("Bias.Get", bytes(12)), "it answers 'Bias.Get'"),
        (wire.message("ZCtrl.ZPosGet", bytes(8)), "ends early"),
        (wire.message("ZCtrl.ZPosGet", bytes(16)), "4 bytes too many"),
        (wire.message("ZCtrl.ZPosGet", b""), "no error status"),
        (wire.message("ZCtrl.ZPosGet", struct.pack(">fIi", 0, 1, 0)), "refused"),
        (wire.message("ZCtrl.ZPosGet", wire.error_block("No module")), "No module"),
        (wire.HEADER.pack(b"ZCtrl.ZPosGet", 2**31 - 1, 0), "announces"),
        (wire.HEADER.pack(b"ZCtrl.ZPosGet", -1, 0), "announces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_does_not_fit_is_never_a_position(bench, reply, message):
    with pytest.raises(InstrumentError, match=message):
        call_with_reply(bench, "ZCtrl.ZPosGet", reply)


def test_a_later_releases_scan_properties_are_read(bench):
    body = wire.pack("IIIssnI", [0, 1, 2, "Å", "", ["Bias"], 1]) + wire.error_block()
    reply = wire.message("Scan.PropsGet", body)
    assert call_with_reply(bench, "Scan.PropsGet", reply) == [0, 1, 2, "Å", ""]
