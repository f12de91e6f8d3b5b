"""A real terminal: one tmux pane with a shell, on a socket of the session's own."""

import contextlib
import re
import shlex
import subprocess

from harness import PATIENCE, children_of, strings, wait_until

PROMPT = "ready$"


class Pane:
    def __init__(self, session, width=100, height=24):
        self.session = session
        shell = ["env", f"PS1={PROMPT} ", "HISTFILE=", "bash", "--norc", "--noediting"]
        self.tmux("new-session", "-d", "-x", width, "-y", height, *shell)
        self.shell = int(self.ask("pane_pid"))
        self.expect(re.escape(PROMPT))

    def tmux(self, *arguments):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.session.root / "tmux", *arguments]
        environment = {**self.session.environment, "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
        return subprocess.check_output(
            strings(argv), cwd=self.session.work, env=environment, text=True, timeout=PATIENCE
        )

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def start(self, *argv):
        self.press(shlex.join(strings(argv)), "Enter")

    def job(self):
        [pid] = children_of(self.shell)
        return pid

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, pattern):
        """Waits until the screen has a match, and returns that."""
        try:
            return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE), pattern)
        except TimeoutError:
            print(self.screen())
            raise

    def close(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.tmux("kill-server")
