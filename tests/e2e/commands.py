"""What the tests of the commands share."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import termios

from harness import PATIENCE, strings

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class Terminal:
    """A pseudo-terminal; `popen` makes it a process's streams and controlling terminal."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.text = ""
        self.popen = {
            **dict.fromkeys(PIPES, self.slave),
            "start_new_session": True,
            "preexec_fn": self._control,
        }

    @staticmethod
    def _control():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        # Tests that run in the background inherit these as ignored.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)

    def expect(self, text):
        while text not in self.text:
            assert select.select([self.master], [], [], PATIENCE)[0], self.text
            self.text += os.read(self.master, 4096).decode(errors="replace")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def close(self):
        for fd in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(fd)
        self.master = self.slave = -1


def start(session, *argv, **options):
    """Spawns a workload, with pipes for bytes, and waits until it says that it has started."""
    process = session.spawn(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    assert process.stdout.readline() == b"started\n"
    return process


def tool(*argv, **run):
    """The output of another program, which has to succeed."""
    return subprocess.run(strings(argv), capture_output=True, text=True, check=True, **run).stdout


def finish(process, feed=None):
    stdout, stderr = process.communicate(feed, PATIENCE)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def files(session):
    return sorted(path.name for path in session.work.iterdir())


def burnt(session, *selection):
    """The seconds that the selection has in the split workload's loop."""
    return session.folded(*selection).having("main", "run_rounds").seconds


def live_recordings(session):
    return [recording for recording in session.status()["recordings"] if recording["live"]]
