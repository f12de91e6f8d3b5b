"""jitprof-top in tmux. tests/unit/top has its lists, keys and layout."""

import contextlib
import os
import re
import signal
import termios

import pytest
from fakejit import FakeJit, PerfMap
from harness import PATIENCE, children_of, has_ended, program, wait_until, workload
from tmux import PROMPT, Pane

TOP = program("jitprof-top")
NOBODY = 65534
AT_PROMPT = re.escape(PROMPT) + r"\s*\Z"
COLOUR = r"\x1b\[(\d+;)*3[0-7]m"


@pytest.fixture
def pane(session):
    with contextlib.closing(Pane(session)) as pane:
        yield pane


def share(pane, name):
    """The Total of a row."""
    return float(pane.expect(rf"([\d.]+)%  {name} ")[1])


def state(pane):
    """What a program has to put back."""
    flags = [pane.ask(flag) for flag in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
    with open(pane.ask("pane_tty"), "rb", buffering=0, opener=no_control) as tty:
        return flags, termios.tcgetattr(tty)


def no_control(path, flags):
    return os.open(path, flags | os.O_NOCTTY)


def test_a_known_split_live_and_through_a_restart(daemon, pane):
    pane.start(TOP, "--comm", "split")
    pane.expect("No samples")
    pane.press("+", "+", "+")
    # The store is written in the daemon's own time: nothing here asks it to.
    daemon.run(workload("split"), 0.8, 2, uid=NOBODY)
    pane.expect(r"of the 300 s until [\d:]+, comm split\n([5-9]\d\d|\d{4}) samples")
    pane.press("p")
    pane.expect("^PAUSED")
    shares = [share(pane, f"burn_{n}") for n in (50, 30, 20)]
    assert shares == pytest.approx([50, 30, 20], abs=7)

    pane.press("/burn_3", "Enter", "Enter", "Right")
    pane.expect("Callers of burn_30 ← run_rounds, 1 of 1")
    assert share(pane, "descend_b") == shares[1]
    pane.resize(40, 8)
    pane.expect(r"\A.*\n.*\n.*Caller\n>.*descend_b +split\n(.*\n){3}PAUSED.* q quit\n\Z")
    pane.resize(5, 1)
    pane.expect(r"\A> \d\d\.\n\Z")
    pane.resize(120, 30)
    pane.press("Left", "Left", "p")
    pane.expect(r'with "burn_3", 1 of 1\n.*Self by tier\n>.* split  native')

    assert daemon.stop() == 0
    pane.expect(r"(?s)burn_30.*^NO DAEMON")
    daemon.start("--frequency", 999)
    daemon.run(workload("split"), 0.1, 2)
    pane.press("Tab")
    pane.expect(r"(?s)Processes, 1 of 2.*^Enter functions")
    pane.press("q")
    pane.expect(AT_PROMPT)


def test_a_saved_profile_with_hostile_names_and_every_way_out(daemon, pane):
    jit = FakeJit(daemon)
    names = PerfMap(jit)
    for seconds, name in ((0.1, "漢字é".encode()), (0.05, b"\x1b]2;owned\x07\x1b[2J%s\xff")):
        address = jit.emit()
        names.load(address, name)
        jit.call(seconds, address)
    daemon.command("ctl", "dump", "--pid", jit.pid, "-o", "saved")
    first = state(pane)

    pane.start("env", "LC_ALL=C", TOP, "saved")
    pane.expect(r"Profile of saved")
    wide = pane.expect(r"^.* 漢字é .*\[jit\]")[0]
    hostile = pane.expect(r"^.* \\x1b\]2;owned\\x07\\x1b\[2J%s� .*\[jit\]")[0]
    assert len(wide) + len("漢字") == len(hostile)
    assert pane.ask("pane_title") != "owned"
    assert re.search(COLOUR, pane.screen("-e"))
    assert state(pane) != first

    pane.press("C-z")
    pane.expect(AT_PROMPT)
    assert state(pane) == first
    pane.start("fg")
    pane.expect("漢字é")
    pane.press("s")
    pane.expect("▾Total")
    pane.press("q")
    pane.expect(AT_PROMPT)
    assert state(pane) == first

    # The shell would mend the modes after a signal, so it must not see one.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGABRT):
        script = 'ulimit -c 0; NO_COLOR=1 "$0" --no-debug-info saved; echo "status $?"'
        pane.start("sh", "-c", script, TOP)
        pane.expect("漢字é")
        assert not re.search(COLOUR, pane.screen("-e"))
        os.kill(children_of(pane.job())[0], number)
        pane.expect(rf"^status {128 + number}\n{AT_PROMPT}")
        assert state(pane) == first

    pane.start("sh", "-c", 'trap "" HUP; exec "$0" saved', TOP)
    pane.expect("漢字é")
    pid = pane.job()
    pane.close()
    wait_until(lambda: has_ended(pid), "it ends with its terminal")


def test_it_needs_a_terminal(session):
    done = session.command("top", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search("is not a terminal; .* jitprof-report", done.stderr)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("dumb", "cannot move its cursor"),
        ("none", "is not known"),
        ("xterm", "no jitprofd is running"),
    ],
)
def test_errors_come_before_the_screen(session, terminal, term, message):
    process = session.spawn(TOP, **terminal.popen, env={**session.environment, "TERM": term})
    terminal.expect(message)
    assert process.wait(PATIENCE) == 1
    assert "\x1b" not in terminal.text
