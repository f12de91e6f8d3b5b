"""jitprof and the peers that can be confined, behind one interface. Each sees only its own work."""

import re
import subprocess
import time
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import harness
import meter
from stacks import Stack, Stacks
from table import OURS
from works import RECORDING, Command, Work


@dataclass
class Cost:
    """In seconds of CPU time."""

    target: float  # the work's own time, or just the part of it that it lost, if it can tell
    parts: dict[str, float] = field(default_factory=dict)
    start: float = 0  # what does not come again with more of the same work
    samples: int = 0
    complete_samples: int = 0


class Profiler(ABC):
    """Good for one measurement. The profiler runs in `cgroup`, the work in `session`."""

    name: ClassVar[str]
    only_for: ClassVar[str] = ""  # a runtime
    flags: Mapping[str, Command] = {}  # what each runtime needs for this profiler

    def __init__(self, rate: int = RECORDING) -> None:
        self.rate = rate
        self._tools = harness.Session()
        self.session = harness.Session()
        self.cgroup = self._tools.cgroup / "record"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._tools:
            self.session.close()

    @abstractmethod
    def measure(self, work: Work) -> Cost: ...

    def run(self, work: Work, under: Command = ()) -> float:
        """Runs the work, as a child of the command `under` if given. Returns its Cost.target."""
        folder, before = self.session.work, meter.cpu_seconds(self.session.cgroup)
        prefix = [*meter.entering(self.session.cgroup), *meter.writing_pid(folder / "pid")]
        prefix += meter.redirecting(folder / "output")
        self._tool("record", *under, *prefix, *work.command(self.flags.get(work.runtime, ())))
        self.session.adopt(int((folder / "pid").read_text()))
        if work.prints_lost_time:
            return float((folder / "output").read_text())
        return meter.cpu_seconds(self.session.cgroup) - before

    def _tool(self, cgroup: str, *argv: object) -> None:
        options = {"cwd": self.session.work, "env": self.session.environment}
        self._tools.run(*argv, cgroup=cgroup, stdout=subprocess.DEVNULL, **options)

    def _time_report(self, *argv: object) -> float:
        before = meter.cpu_seconds(self._tools.cgroup)
        self._tool("report", *argv)
        return meter.cpu_seconds(self._tools.cgroup) - before

    def _count_folded(self, cost: Cost, complete: str) -> Cost:
        """A peer that reads a running target can take any bytes for a name, line ends too."""
        folded = (self.session.work / "folded").read_text(errors="replace")
        for stack, count in re.findall(r"(.*?) (\d+)\n", folded, re.DOTALL):
            cost.samples += int(count)
            cost.complete_samples += int(count) * bool(re.match(complete, stack))
        return cost


class Floor(Profiler):
    """A timer that runs an empty BPF program."""

    name = "floor"

    def measure(self, work: Work) -> Cost:
        argv = [harness.built("tests/bench/floor"), self.session.cgroup, self.rate]
        floor = self._tools.spawn(*argv, stdout=subprocess.PIPE)
        assert floor.stdout and floor.stdout.readline()
        return Cost(self.run(work))


class Jitprof(Profiler):
    """Reads runtimes from outside, so they get no flags."""

    name = OURS

    def start(self) -> None:
        self.cgroup = self._tools.cgroup / "daemon"
        self.session.start("--frequency", self.rate, prefix=meter.entering(self.cgroup))

    def used(self) -> dict[str, float]:
        """So far, once every sample is stored, which any query sees to."""
        self.session.report("--since", "-1us", "--counters")
        bpf = self.session.status()["cpu_ns"]["bpf"] / 1e9
        return {"BPF": bpf, "processes": meter.cpu_seconds(self.cgroup)}

    def kernel_bytes(self) -> int:
        return int(self.session.status()["memory_bytes"]["bpf"])

    def measure(self, work: Work) -> Cost:
        """A second run, by a daemon that has loaded the work's binaries in the first."""
        self.start()
        self.run(work)
        first, since = self.used(), ("--since", f"@{time.time():.6f}")
        target = self.run(work)
        parts = meter.growth(first, self.used())
        start = sum(first.values()) - sum(parts.values())
        parts["report"] = self._time_report(harness.program("jitprof-report"), *since, "--tree")
        counts = self.session.report(*since, "--counters")
        return Cost(target, parts, start, counts["samples"], counts["complete_samples"])


class Perf(Profiler):
    """Spared what it can do without: `perf inject`, inlined frames and the build-id cache."""

    name = "perf DWARF"
    walk: ClassVar[Command] = ("--call-graph", "dwarf")
    flags: Mapping[str, Command] = {
        "node": harness.NODE_PERF_MAP,
        "java": (
            *("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"),
            "-XX:+PreserveFramePointer",
        ),
        "python": ("-X", "perf"),
    }
    # Just long enough for a sample.
    NOTHING = Work("", ["dd"], ["if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"])
    FRAME = re.compile(r"^\s+([0-9a-f]+) (.*)$", re.MULTILINE)
    ROOT = re.compile("_start$|_dl_start|__libc_start_|start_thread$")
    KERNEL = 1 << 63
    FRAMES_MAX = 2048

    def recorder(self) -> Command:
        return [
            *("perf", "record", "--quiet", "--output", "perf.data", "--no-buildid-cache"),
            *("--no-bpf-event", "--event", "cpu-clock", "--freq", self.rate),
            *("--clockid", "monotonic", *self.walk),
        ]

    def script(self, *options: object) -> str:
        argv = harness.strings(["perf", "script", *options])
        return subprocess.check_output(argv, cwd=self.session.work, errors="replace")

    def _samples(self) -> list[list[tuple[str, str]]]:
        """The address and name of each frame, outermost first."""
        options = "--fields", "comm,ip,sym", "--max-stack", self.FRAMES_MAX, "--no-inline"
        return [self.FRAME.findall(text)[::-1] for text in self.script(*options).split("\n\n")[:-1]]

    def _is_complete(self, frames: list[tuple[str, str]]) -> bool:
        """A stripped program's outermost frame has no name, but the next is libc's."""
        kernel_only = all(int(address, 16) >= self.KERNEL for address, _ in frames)
        return kernel_only or any(self.ROOT.match(name) for _, name in frames)

    def stacks(self) -> Stacks:
        names = (tuple(name for _, name in frames) for frames in self._samples())
        return Stacks(Stack("", frames, 1 / self.rate) for frames in names)

    def _record(self, work: Work) -> Cost:
        before = meter.cpu_seconds(self._tools.cgroup)
        target = self.run(work, [*self.recorder(), "--"])
        parts = {"processes": meter.cpu_seconds(self._tools.cgroup) - before}
        parts["report"] = self._time_report("perf", "report", "--quiet", "--stdio", "--no-inline")
        return Cost(target, parts)

    def measure(self, work: Work) -> Cost:
        fixed, cost = self._record(self.NOTHING).parts, self._record(work)
        parts = {name: max(0, used) for name, used in meter.growth(fixed, cost.parts).items()}
        samples = self._samples()
        start = sum(cost.parts.values()) - sum(parts.values())
        return Cost(cost.target, parts, start, len(samples), sum(map(self._is_complete, samples)))


class PerfCompressed(Perf):
    name = "perf DWARF -z"
    walk = (*Perf.walk, "-z")


class PerfFramePointers(Perf):
    name = "perf FP"
    walk = ("--call-graph", "fp")


class AsyncProfiler(Profiler):
    """It runs inside the JVM, so all of its cost is the target's."""

    name = "async-profiler"
    only_for = "java"
    LIBRARIES: ClassVar = {"amd64": "linux-x64", "arm64": "linux-arm64"}

    def measure(self, work: Work) -> Cost:
        library = f"{self.LIBRARIES[harness.DEBIAN_ARCHITECTURE]}/libasyncProfiler.so"
        with zipfile.ZipFile(harness.runtime("async-profiler", "async-profiler.jar")) as jar:
            agent = jar.extract(library, self.session.work)
        options = f"start,event=cpu-clock,interval={10**9 // self.rate},collapsed,file=folded,quiet"
        self.flags = {"java": [f"-agentpath:{agent}={options}"]}
        # It puts the reason in brackets where it could not walk on.
        return self._count_folded(Cost(self.run(work)), r"(?!\[|break_)")


class PySpy(Profiler):
    """Spared native frames, and stopping the target."""

    name = "py-spy"
    only_for = "python"

    def measure(self, work: Work) -> Cost:
        options = "--rate", self.rate, "--nonblocking", "--format", "raw", "--output", "folded"
        # Its status is 1 whenever the target ends while it is being read.
        recorder = ["sh", "-c", '"$@"; test -s folded', "sh", harness.runtime("pypi", "py-spy")]
        target = self.run(work, [*recorder, "record", *options, "--"])
        cost = Cost(target, {"processes": meter.cpu_seconds(self.cgroup)})
        return self._count_folded(cost, "_run_module_as_main ")


PROFILERS: Sequence[type[Profiler]] = (
    *(Jitprof, Perf, PerfCompressed, PerfFramePointers),
    *(AsyncProfiler, PySpy),
)
