"""What it costs to annotate the hottest functions of a profile, with jitprof and with perf."""

import json
import re
import subprocess
from pathlib import Path

import harness
import meter
from works import RECORDING, Command

COUNT = 10


class Bench(harness.Session):
    """Each command runs in a cgroup of its own, which has its CPU time and that of its children."""

    def __enter__(self) -> "Bench":
        return self

    def measure(self, name: str, *argv: object) -> float:
        """Adds to the CPU time under `name`, and returns that. The output is in output()."""
        environment = self.environment | {"HOME": str(self.work), "DEBUGINFOD_URLS": ""}
        with (self.work / "output").open("wb") as output:
            self.run(*argv, cgroup=name, env=environment, stdout=output, stderr=subprocess.DEVNULL)
        return meter.cpu_seconds(self.cgroup / name)

    def output(self) -> str:
        return Path(self.work / "output").read_text(errors="replace")


def with_jitprof(workload: Command) -> float:
    with Bench() as bench:
        bench.start("--frequency", 0)
        bench.run(harness.program("jitprof-run"), "--", *workload, stderr=subprocess.DEVNULL)
        annotate = [harness.program("jitprof-annotate"), "jitprof.data", "--top", COUNT]
        bench.measure("check", *annotate, "--format", "json")
        functions = json.loads(bench.output())["functions"]
        assert len(functions) == COUNT
        assert sum(any(one["instructions"] for one in each["listings"]) for each in functions) > 5
        return bench.measure("annotate", *annotate, "--threshold", 0)


def with_perf(workload: Command) -> tuple[float, float]:
    """The seconds of `perf inject`, and of `perf annotate`. The workload writes a jitdump."""
    with Bench() as bench:
        event = ("--event", "cpu-clock", "--freq", RECORDING, "--clockid", "monotonic")
        bench.measure("record", "perf", "record", *event, "--output", "raw.data", "--", *workload)
        inject = bench.measure(
            "inject", "perf", "inject", "--jit", "-i", "raw.data", "-o", "perf.data"
        )
        bench.measure("report", "perf", "report", "--stdio", "--quiet", "--sort", "symbol")
        symbols = re.findall(r"% +\[\.\] (?!0x)(.*?)[ -]*$", bench.output(), re.MULTILINE)
        annotate, listed = 0.0, 0
        for symbol in symbols[:COUNT]:
            annotate = bench.measure("annotate", "perf", "annotate", "--stdio", "--symbol", symbol)
            listed += "Disassembly" in bench.output()
        assert listed > 5
        return inject, annotate
