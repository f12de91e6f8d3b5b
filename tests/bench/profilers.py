"""jitprof and perf behind one interface. Each sees only the workloads that are started here."""

import re
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
import meter
from stacks import Stack, Stacks

FREQUENCY = 999
MAX_FRAMES = 2048

Command = Sequence[object]


@dataclass
class Profile:
    stacks: Stacks
    samples: int
    complete_samples: int
    cpu_seconds: dict[str, float]  # what the profiler used, by part


class Profiler(ABC):
    """Good for one measurement. The profiler runs in `cgroup`, the workload in `session`."""

    node_flags: Sequence[str]

    def __init__(self) -> None:
        self._tools = harness.Session()
        self.session = harness.Session()
        self.cgroup = self._tools.cgroup / "record"

    def __enter__(self) -> "Profiler":
        return self

    def __exit__(self, *_: object) -> None:
        with self._tools:
            self.session.close()

    @abstractmethod
    def record(self, workload: Command) -> None:
        """Runs the workload, and returns when all of its samples are stored."""

    @abstractmethod
    def profile(self) -> Profile:
        """Prints a call tree of what was recorded, to nowhere, and accounts for it all."""

    @abstractmethod
    def kernel_bytes(self) -> int:
        """Memory that the profiler holds outside its processes."""

    @abstractmethod
    def seconds_to_first_sample(self, pid: int) -> float: ...

    def _time_report(self, *argv: object) -> float:
        environment = self.session.environment
        self._tools.run(*argv, cgroup="report", env=environment, stdout=subprocess.DEVNULL)
        return meter.cpu_seconds(self._tools.cgroup / "report")


class Jitprof(Profiler):
    node_flags = harness.NODE_JITDUMP

    def record(self, workload: Command) -> None:
        self.session.start("--frequency", FREQUENCY, prefix=meter.entering(self.cgroup))
        self._start_seconds = meter.cpu_seconds(self.cgroup)
        self.session.run(*workload)
        self._counts = self.session.report(
            "--all", "--counters"
        )  # any query stores what is pending

    def profile(self) -> Profile:
        report = self._time_report(harness.program("jitprof-report"), "--all", "--tree")
        cpu_seconds = {
            "start": self._start_seconds,
            "record": meter.cpu_seconds(self.cgroup) - self._start_seconds,
            "BPF": self.session.status()["cpu_ns"]["bpf"] / 1e9,
            "report": report,
        }
        samples, complete = self._counts["samples"], self._counts["complete_samples"]
        return Profile(self.session.folded("--all"), samples, complete, cpu_seconds)

    def kernel_bytes(self) -> int:
        return int(self.session.status()["memory_bytes"]["bpf"])

    def seconds_to_first_sample(self, pid: int) -> float:
        """An upper bound: the time until a command can see the sample."""
        start = time.monotonic()
        self.session.start("--frequency", FREQUENCY)
        harness.wait_until(lambda: bool(self.session.status()["samples"]), "there is a sample")
        return time.monotonic() - start


class Perf(Profiler):
    """Spared what it can do without: `perf inject`, inlined frames and the build-id cache."""

    node_flags = harness.NODE_PERF_MAP
    RECORD = (
        *("perf", "record", "--quiet", "--output", "perf.data", "--no-buildid-cache"),
        *("--event", "cpu-clock", "--freq", FREQUENCY, "--clockid", "monotonic"),
        *("--call-graph", "dwarf"),
    )
    FRAME = re.compile(r"^\s+[0-9a-f]+ (.*) \((.*)\)$", re.MULTILINE)

    def _perf(self, *argv: object) -> str:
        argv_text, work = harness.strings(argv), self._tools.work
        return subprocess.check_output(argv_text, stdin=subprocess.DEVNULL, cwd=work).decode()

    def record(self, workload: Command) -> None:
        pid_file = self.session.work / "pid"
        workload = [*meter.entering(self.session.cgroup), *meter.writing_pid(pid_file), *workload]
        self._perf(*meter.entering(self.cgroup), *self.RECORD, "--", *workload)
        self.session.adopt(int(pid_file.read_text()))

    def profile(self) -> Profile:
        cpu_seconds = {
            "record": meter.cpu_seconds(self.cgroup),
            "report": self._time_report("perf", "report", "--quiet", "--stdio", "--no-inline"),
        }
        fields = ("--fields", "comm,ip,sym,dso", "--max-stack", MAX_FRAMES, "--no-inline")
        samples = self._perf("perf", "script", *fields).strip().split("\n\n")
        stacks, complete = [], 0
        for sample in samples:
            frames = self.FRAME.findall(sample)[::-1]
            stacks.append(Stack("", tuple(name for name, _ in frames), 1 / FREQUENCY))
            # A thread starts in libc, under a name that only a debug package has.
            if frames and (frames[0][0] == "_start" or Path(frames[0][1]).name == "libc.so.6"):
                complete += 1
        return Profile(Stacks(stacks), len(samples), complete, cpu_seconds)

    def kernel_bytes(self) -> int:
        return 0

    def seconds_to_first_sample(self, pid: int) -> float:
        start = time.monotonic()
        self._perf(*self.RECORD, "--pid", pid, "--", "sleep", 0.5)
        times = self._perf("perf", "script", "--hide-call-graph", "--fields", "time")
        return float(times.split(":")[0]) - start
