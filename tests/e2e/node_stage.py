"""A daemon that has loaded one Node, for tests to share, and the frames of the scripts it plays."""

import contextlib
import subprocess
from pathlib import Path

import harness
from answers import line_of
from harness import WORKLOAD_SOURCES, let_run, wait_until

SCENES = WORKLOAD_SOURCES / "v8.js"
SPLIT_JS = WORKLOAD_SOURCES / "split.js"
FREQUENCY = 4999

TIERS = {
    "Ignition": ("interpreted", "--max-optimized-bytecode-size=0", "--no-maglev", "--no-sparkplug"),
    "Sparkplug": (
        "baseline",
        "--max-optimized-bytecode-size=0",
        "--no-maglev",
        "--always-sparkplug",
    ),
    "Maglev": ("optimized", "--no-turbofan", "--maglev"),
    "TurboFan": ("optimized", "--no-maglev"),
}


class Stage(harness.Session):
    """Until the daemon has loaded a binary, samples have no names for JavaScript."""

    def load(self, node):
        self.node = node
        self.start("--frequency", FREQUENCY)
        query = "process.config.variables.v8_enable_maglev"
        self.has_maglev = subprocess.check_output([node, "-p", query]).strip() == b"1"
        self.optimizers = ["Maglev", "TurboFan"] if self.has_maglev else ["TurboFan"]
        process = self.spawn(node, SPLIT_JS, 600)
        burn = frame("burn50", SPLIT_JS)

        def is_read():
            let_run(process, 0.05)
            return burn in self.folded("--pid", process.pid).names

        wait_until(is_read, "node is read")
        self.has_libnode = "libnode" in Path(f"/proc/{process.pid}/maps").read_text()
        process.kill()

    @contextlib.contextmanager
    def sampling_at(self, frequency):
        self.command("ctl", "set", "frequency", frequency)
        try:
            yield
        finally:
            self.command("ctl", "set", "frequency", FREQUENCY)

    def play(self, *argv, variant=None):
        """Runs Node to its end, so every name has outlived its process. Returns the selector."""
        switches = TIERS[variant][1:] if variant else ()
        switches = [switch for switch in switches if self.has_maglev or switch != "--no-maglev"]
        return "--pid", self.run(self.node, *switches, *argv, stdout=subprocess.DEVNULL).pid


def frame(name, script=SCENES):
    """V8 puts a function at its parenthesis."""
    number = line_of(script, f"function {name}(")
    column = script.read_text().splitlines()[number - 1].index("(") + 1
    return f"{name} ({script}:{number}:{column})"
