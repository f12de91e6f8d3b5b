"""Samples from before the collector can read a runtime do not pass for whole."""

import signal
import subprocess

import pytest
from answers import UNNAMED
from harness import let_run, wait_until

PYTHON = ("/usr/bin/python3", "-Sc", "def burn():\n  print(flush=True)\n  while 1: pass\nburn()")
NODE = ("/usr/bin/node", "--jitless", "-e", "(function burn() { console.log(); for (;;); })()")
JSC = ("/usr/bin/jsc", "--useJIT=0", "-e", "(function burn() { print(); for (;;); })()")


@pytest.mark.parametrize("argv", [PYTHON, NODE, JSC], ids=["python", "node", "jsc"])
def test_missing_functions_leave_an_unnamed_frame(idle, argv):
    process = idle.spawn(*argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    process.stdout.readline()
    let_run(process, 0.1)
    # While the daemon is stopped, it cannot tell the collector about the process.
    idle.command("ctl", "set", "frequency", 999)
    idle.signal(signal.SIGSTOP)
    let_run(process, 0.02)
    idle.signal(signal.SIGCONT)

    def is_named(stack):
        return any(frame.startswith("burn (") for frame in stack.frames)

    wait_until(lambda: any(map(is_named, idle.folded("--pid", process.pid))), "it is named")
    first = idle.folded("--pid", process.pid).where(lambda stack: not is_named(stack))
    first = first.having("__libc_start_main")
    assert first.share(lambda stack: UNNAMED in stack.frames) == 100, first
    assert idle.status()["unnamed"]["unread"] >= round(first.seconds * 999) > 0
