"""What keeps a run from starting, and what ends one."""

import math
from dataclasses import replace

import numpy as np
import pytest

from afmgraph import InputError
from afmgraph_client.instruments import InstrumentError, Nanonis, Plan, acquire
from afmgraph_client.instruments.guard import Guard
from afmgraph_client.instruments.nanonis import wire
from afmgraph_client.instruments.plan import checked_state
from afmgraph_client.instruments.simulated.microscope import Z_RANGE
from instruments.bench import PLAN, changes


def change(bench, name, value):
    """Set a reply of the controller, or an attribute of the microscope."""
    if name in bench.controller.settings:
        bench.controller.settings[name] = value
    else:
        setattr(bench.scope, name, value)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("safe_tip_armed", False, "SafeTip is off"),
        ("feedback", False, "feedback is off"),
        ("bias", 0.002, "needs at least"),
        ("position", np.array([200.0, 0.0]), "outside the frame"),
        ("atom_tracking", {0}, "Atom tracking"),
        ("atom_tracking", {1}, "Atom tracking"),
        ("row", 0, "A scan is running"),
        ("SafeTip.PropsGet", (1, 1, 1e-9), "auto recovery"),
        ("Scan.PropsGet", (1, 0, 0, "", ""), "Continuous scan"),
        ("Scan.PropsGet", (0, 0, 2, "", ""), "Autosave"),
        ("Scan.BufferGet", ([0], 16, 16), "does not record the frequency shift"),
        ("Scan.FrameGet", (12e-9, -8e-9, 1e-7, 1e-7, 0), "close-up"),
        ("Signals.NamesGet", (["Current (A)", "Input 2 (V)"],), "named as the amplitude"),
        ("ZCtrl.TipLiftGet", (-5e-11,), "TipLift"),
        ("ZCtrl.SetpntGet", (-2.0,), "feedback on the current"),
        ("ZCtrl.SetpntGet", (6e-11,), "--max-current"),
        ("ZCtrl.LimitsGet", (-1e-8, -1e-7), "end of its range"),
        ("PLL.AmpCtrlSetpntGet", (0.0,), "amplitude is not at"),
        ("PLL.AmpCtrlSetpntGet", (math.nan,), "amplitude is not at"),
    ],
)
def test_a_microscope_that_is_not_ready_is_left_alone(bench, tmp_path, name, value, message):
    bench.scope.start_scan() if name == "row" else change(bench, name, value)
    with pytest.raises(InputError, match=message):
        bench.run(tmp_path / "run")
    assert not any(changes(name) for name, _ in bench.sent)
    assert not (tmp_path / "run").exists()


def refuse(bench, command, description):
    reply = bench.controller.reply
    error = wire.error_block(description)
    bench.controller.reply = lambda name, body: error if name == command else reply(name, body)


@pytest.mark.parametrize(
    ("release", "has_slots", "message"),
    [
        (None, True, "older than R11798"),
        (11797, False, "older than R11798"),
        (11798, True, "does not record the frequency shift"),
        (None, False, "does not record the frequency shift"),
    ],
)
def test_a_release_that_numbers_by_slot_is_named(bench, tmp_path, release, has_slots, message):
    settings = bench.controller.settings
    settings["Scan.BufferGet"] = [0, 1], 16, 16
    settings["Util.VersionGet"] = "Nanonis SPM Control Software", "Generic 5", release, release
    if release is None:
        refuse(bench, "Util.VersionGet", "Unknown command")
    if has_slots:
        settings["Signals.InSlotsGet"] = ["Current (A)", "OC M1 Freq. Shift (Hz)"], [0, 76]
    with pytest.raises(InputError, match=message):
        bench.run(tmp_path)
    assert not any(changes(name) for name, _ in bench.sent)


def test_a_controller_without_atom_tracking_can_be_used(bench, tmp_path):
    closed = "Cannot access the 'Atom Tracking' module. Please make sure it is running."
    refuse(bench, "AtomTrack.StatusGet", closed)
    assert bench.run(tmp_path).ending == "complete"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("safe_tip_armed", False, "SafeTip"),
        ("bias", 3.0, "past --max-current"),
        ("bias", 0.01, "bias was changed"),
        ("z", -140.0, "where it was not sent"),
        ("z", math.nan, "past --max-current"),
        ("Scan.FrameGet", (12e-9, -8e-9, 2e-9, 2e-9, 0), "frame was changed"),
    ],
)
def test_a_change_during_a_scan_withdraws(bench, tmp_path, name, value, message):
    bench.when(bench.scanning(2), lambda: change(bench, name, value))
    with pytest.raises(InstrumentError, match=message):
        bench.run(tmp_path)
    assert bench.state() == "withdrawn"
    assert [path.name for path in tmp_path.glob("*.sxm")] == ["frame_001.sxm"]


def test_a_tip_that_the_operator_withdrew_is_not_brought_back(bench, tmp_path):
    bench.when(bench.scanning(1), bench.scope.withdraw)
    with pytest.raises(InstrumentError, match="where it was not sent"):
        bench.run(tmp_path)
    names = [name for name, _ in bench.sent]
    assert not {"ZCtrl.ZPosSet", "ZCtrl.OnOffSet"} & {*names[names.index("Scan.Action") :]}


@pytest.mark.parametrize(("name", "value"), [("bias", 0.05), ("atom_tracking", {1})])
def test_a_change_between_frames_withdraws(bench, tmp_path, name, value):
    bench.when((tmp_path / "frame_001.sxm").exists, lambda: change(bench, name, value))
    with pytest.raises(InstrumentError, match="settings were changed"):
        bench.run(tmp_path)
    assert bench.state() == "withdrawn"


def test_the_amplitude_ends_a_series_that_goes_too_low(make_bench, tmp_path):
    bench = make_bench(drift=(0, 0, 0))
    with pytest.raises(InstrumentError, match="amplitude went to 75%"):
        bench.run(tmp_path, Plan(start=0.8, lowest=-1, step=0.1))
    assert bench.state() == "withdrawn"
    assert len(list(tmp_path.glob("*.sxm"))) == 2


@pytest.mark.parametrize("jump", [0.25, -0.25, -2.0])
def test_a_reference_that_jumps_withdraws(make_bench, tmp_path, jump):
    bench = make_bench(drift=(0, 0, 0))
    moved = bench.scope.sample + np.array([0, 0, jump])
    bench.when(bench.scanning(1), lambda: change(bench, "sample", moved))
    with pytest.raises(InstrumentError, match="past --max-drift"):
        bench.run(tmp_path)
    assert (len(bench.heights), bench.state()) == (1, "withdrawn")


class Deaf(Nanonis):
    """Accepts one command without carrying it out, from its nth use on."""

    def __init__(self, connection, ignored, nth):
        super().__init__(connection)
        uses, obey = [], getattr(self, ignored)

        def command(*arguments):
            uses.append(arguments)
            if len(uses) < nth:
                obey(*arguments)

        setattr(self, ignored, command)


@pytest.mark.parametrize(
    ("ignored", "nth", "goal"),
    [
        ("set_feedback", 1, "the feedback to go off"),
        ("set_z", 1, "the tip to reach"),
        ("start_scan", 1, "the scan to start"),
        ("move_to", 1, "the reference spot"),
        ("set_bias", 3, "the bias to reach"),
        ("set_feedback", 2, "the feedback to settle"),
    ],
)
def test_every_command_is_read_back(make_bench, tmp_path, ignored, nth, goal):
    bench = make_bench(drift=(0, 0, 0))
    timing = bench.timing(respond=1, settle=1, travel=1, rescue=1)
    with pytest.raises(InstrumentError, match=f"in vain for .*{goal}.* The tip is withdrawn"):
        acquire(Deaf(bench, ignored, nth), PLAN, tmp_path, timing=timing)
    assert (bench.scope.crashed, bench.scope.feedback, bench.scope.z) == (False, False, Z_RANGE)


def test_a_driver_with_the_wrong_sign_of_z_is_caught_at_the_first_step(bench, tmp_path):
    class UpsideDown(Nanonis):
        def read(self):
            return replace(reading := super().read(), z=-reading.z)

        def set_z(self, z):
            super().set_z(-z)

    with pytest.raises(InstrumentError, match="A larger z must be farther"):
        acquire(UpsideDown(bench), PLAN, tmp_path, timing=bench.timing())
    assert [name for name, _ in bench.sent].count("ZCtrl.ZPosSet") == 1
    assert bench.state() == "withdrawn"


@pytest.mark.parametrize("height", [0.9, 2.3, math.nan])
def test_a_move_past_a_limit_is_never_sent(bench, height):
    nanonis = Nanonis(bench)
    guard = Guard(nanonis, PLAN, checked_state(nanonis, PLAN), bench.timing())
    guard.reference = guard.settle()
    guard.open_feedback()
    for step in guard.steps_to(1.4):
        guard.move(step)
    bench.sent.clear()
    with pytest.raises(InstrumentError, match="would"):
        guard.move(height)
    assert not bench.sent


def test_the_microscope_registers_a_scan_that_is_too_low(bench, tmp_path):
    with pytest.raises(InstrumentError, match="SafeTip has fired"):
        bench.run(tmp_path, Plan(start=0, lowest=0, step=1))
    assert bench.state() == "crashed"


def test_the_microscope_registers_feedback_without_a_bias(bench):
    bench.call("Bias.Set", 0.0)
    assert bench.state() == "crashed"
