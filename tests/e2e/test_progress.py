"""The line of progress. Each wait lasts until the test has seen it, so none depends on a timing."""

import signal

from commands import PIPES, finish
from harness import PATIENCE, program

WAITING = "\rWaiting for jitprofd (query) "


def shown(text):
    """The lines that a terminal is left with."""
    lines = []
    for written in text.split("\n"):
        line = ""
        for part in written.split("\r"):
            line = part + line[len(part) :]
        lines.append(line.rstrip())
    return lines


def test_progress_is_for_terminals_and_leaves_no_trace(idle, terminal):
    report = [program("jitprof-report"), "--all"]
    environment = {**idle.environment, "PAGER": "cat", "NO_COLOR": "1"}
    with idle.paused():
        piped = idle.spawn(*report, **PIPES)
        process = idle.spawn(*report, **terminal.popen, env=environment)
        terminal.expect(WAITING)
    terminal.expect("COMMAND`\r\n")
    assert process.wait(PATIENCE) == 0
    done = finish(piped)
    assert b"\r" not in done.stderr
    assert shown(terminal.text) == (done.stdout + done.stderr).decode().split("\n")


def test_progress_gives_way_to_an_error(idle, terminal):
    idle.signal(signal.SIGSTOP)
    process = idle.spawn(program("jitprof-ctl"), "dump", **terminal.popen)
    terminal.expect(WAITING)
    idle.kill()
    terminal.expect("(journalctl -u jitprofd)\r\n")
    assert process.wait(PATIENCE) == 1
    assert shown(terminal.text)[0].startswith("jitprof-ctl: jitprofd at ")


def test_a_job_in_the_background_shows_none(idle, terminal):
    script = '"$0" status >/dev/null & "$0" dump -o /dev/null; wait; echo ended'
    with idle.paused():
        process = idle.spawn("sh", "-mc", script, program("jitprof-ctl"), **terminal.popen)
        terminal.expect(WAITING)
        terminal.text = ""
        terminal.expect(WAITING)
    terminal.expect("ended")
    assert process.wait(PATIENCE) == 0
    assert "(status)" not in terminal.text
