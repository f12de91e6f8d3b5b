"""jitprof and the OpenTelemetry profiler in turn, each sampling the whole of a QEMU guest.

The guest's clock advances by a nanosecond for each instruction, so a time there is a count of
instructions, whatever else this machine is doing.
"""

import base64
import json
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
import meter
import otlp
import works
from machines import Guest
from table import OURS, Figures, Row, shares
from works import ALWAYS_ON, Command, Settings

PEER = "OpenTelemetry"
SINK = "tests/bench/otlp-sink"
PORT = 4317
IDLE_SECONDS = 300
WARM_UP_SECONDS = 2
UNUSED = {"include", "jmods", "share", "src.zip"}


def unused(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name in UNUSED or not Path(folder, name).exists()]


class CountingGuest(Guest):  # type: ignore[misc]
    # With nothing to do, the clock jumps to the next timer. A wait for the disk then seems long, so
    # nothing may time out, and all files are read before anything is measured.
    hardware = ("-smp", "1", "-m", "3072", "-icount", "shift=0,sleep=off")
    arguments = "nvme_core.io_timeout=1000000 sysctl.kernel.bpf_stats_enabled=1"
    patience = 3600
    # These would empty /tmp, or do work of their own.
    MASKED = (*Guest.MASKED, "systemd-tmpfiles-setup.service", "timers.target")

    def __init__(self, files: list[Path]) -> None:
        super().__init__()
        self.files = files

    def install(self) -> None:
        """Each file has the path that it has here."""
        super().install()
        shutil.copy(Path(__file__).with_suffix(".sh"), self.root / "opt")
        shutil.copy("/usr/sbin/bpftool", self.root / "usr/sbin")
        for file in self.files:
            copy = self.root / file.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_dir():
                shutil.copytree(file, copy, ignore=unused)
            else:
                shutil.copy(file, copy)

    def await_boot(self) -> None:
        super().await_boot()
        folders = "/usr/bin /usr/sbin /usr/local /usr/lib/*-linux-gnu"
        self.run(f"find {folders} {quote(self.files)} -type f -exec cat {{}} + >/dev/null")

    def call(self, *steps: Command) -> list[harness.Json]:
        """Calls functions of guest.sh, all in one go, since the clock races between commands."""
        script = "\n".join(["cd /tmp", "source /opt/guest.sh", *map(quote, steps)])
        return list(map(json.loads, self.output(quote(["bash", "-c", script])).splitlines()))


@dataclass(frozen=True)
class Phase:
    """What a profiler used between two readings."""

    before: harness.Json
    after: harness.Json
    memory: list[harness.Json]
    window: harness.Json  # when the work ran

    def growth(self, key: str) -> float:
        return float(self.after[key] - self.before[key])

    def instructions(self) -> dict[str, float]:
        return meter.growth(instructions(self.before), instructions(self.after))


@dataclass(frozen=True)
class Run:
    idle: Phase
    busy: list[Phase]
    counts: list[tuple[int, int]]  # of each busy phase's samples: all, and the complete ones


def quote(command: Command) -> str:
    return shlex.join(harness.strings(command))


def instructions(reading: harness.Json) -> dict[str, float]:
    """By part. Those that are indented divide the one before."""
    bpf = sum(program.get("run_time_ns", 0) for program in reading["programs"])
    parts = {"BPF": bpf, "processes": 1000 * reading["cpu_us"]}
    if status := reading["status"]:
        parts |= {f"  {part}": status["cpu_ns"][part] for part in ("engine", "monitor", "workers")}
    return parts


def total(parts: dict[str, float]) -> float:
    return parts["BPF"] + parts["processes"]


def phases(readings: list[harness.Json]) -> Iterator[Phase]:
    """Each has two readings of costs, and those of memory that come before the second."""
    costs, memory, window = [], [], {}
    for reading in readings:
        if "pss" in reading:
            memory.append(reading)
        elif "since" in reading:
            window = reading
        else:
            costs.append(reading)
        if len(costs) == 2:
            yield Phase(costs[0], costs[1], memory, window)
            costs, memory, window = [], [], {}


def seconds_of_work(settings: Settings, rate: int) -> int:
    return 6 if rate <= ALWAYS_ON and not settings.quick else 2


def measure(guest: CountingGuest, settings: Settings, rate: int, profiler: Command) -> list[Phase]:
    """An idle phase, then one for each work. The profiler is left running."""
    times = WARM_UP_SECONDS, seconds_of_work(settings, rate)
    steps = [["measure_work", *times, *work.endless()] for work in works.chosen(settings)]
    idle_seconds = IDLE_SECONDS if rate <= ALWAYS_ON else IDLE_SECONDS // 10
    return list(phases(guest.call(["measure_idle", idle_seconds, *profiler], *steps)))


def run_jitprof(guest: CountingGuest, settings: Settings, rate: int) -> Run:
    def count(since: float, until: float) -> tuple[int, int]:
        counts = guest.report(f"--since @{since} --until @{until} --counters --no-debug-info")
        return counts["samples"], counts["complete_samples"]

    idle, *busy = measure(guest, settings, rate, ["jitprofd", "--frequency", rate])
    counts = [count(**phase.window) for phase in busy]
    guest.call(["end", "profiler"], ["rm", "-r", "/run/jitprof", "/var/lib/jitprof"])
    return Run(idle, busy, counts)


def run_peer(guest: CountingGuest, settings: Settings, rate: int) -> Run:
    def count(since: float, until: float) -> tuple[int, int]:
        within = [sample.complete for sample in samples if since <= sample.time < until]
        return len(within), sum(within)

    guest.call(["enter", "sink", harness.built(SINK), PORT])
    options = [f"-collection-agent=127.0.0.1:{PORT}", "-disable-tls", "-send-error-frames"]
    command = [settings.otel, *options, f"-samples-per-second={rate}"]
    idle, *busy = measure(guest, settings, rate, command)
    guest.call(["end", "profiler"], ["end", "sink"])
    samples = otlp.samples(base64.b64decode(guest.output("base64 /tmp/sink.log")))
    return Run(idle, busy, [count(**phase.window) for phase in busy])


def memory_figures(both: dict[str, Phase]) -> Figures:
    def held(reading: harness.Json) -> float:
        return float(reading["pss"] + reading["kernel"] - reading["caches"])

    def declared(phase: Phase) -> float:
        return float(sum(each["bytes_memlock"] for each in phase.after["maps"]))

    peaks = {name: max(phase.memory, key=held) for name, phase in both.items()}
    totals = {name: held(peak) / 1e6 for name, peak in peaks.items()}
    yield Row("  peak memory, MB", at_most=64), totals
    yield Row("    PSS"), {name: peak["pss"] / 1e6 for name, peak in peaks.items()}
    yield Row("    in the kernel"), {n: (held(p) - p["pss"]) / 1e6 for n, p in peaks.items()}
    yield Row("    jitprof's, %", at_most=25, judged=PEER), shares(totals)
    yield Row("  memlock of BPF maps, MB"), {name: declared(p) / 1e6 for name, p in both.items()}


def idle_figures(runs: dict[str, Run]) -> Figures:
    both = {name: run.idle for name, run in runs.items()}

    def per_second(key: str) -> dict[str, float]:
        return {name: phase.growth(key) / phase.growth("time") for name, phase in both.items()}

    def used(phase: Phase) -> float:
        return total(phase.instructions()) / phase.growth("time") / 1e7

    started = {name: total(instructions(phase.before)) / 1e6 for name, phase in both.items()}
    yield Row("  start and warm-up, million instructions"), started
    yield Row("  % of the CPU", at_most=0.02), {name: used(phase) for name, phase in both.items()}
    yield Row("  wake-ups of its threads a second"), per_second("wakeups")
    yield Row("  interrupts a second"), per_second("interrupts")
    yield from memory_figures(both)


def cost_of_work(phase: Phase, idle: Phase) -> dict[str, float]:
    """Without what the profiler would have used anyway while the work was frozen."""
    frozen = phase.growth("time") - (phase.window["until"] - phase.window["since"])
    anyway, share = idle.instructions(), frozen / idle.growth("time")
    used = phase.instructions()
    return used | {part: used[part] - share * anyway[part] for part in ("BPF", "processes")}


def work_figures(runs: dict[str, Run], place: int, due: int) -> Figures:
    both = {name: run.busy[place] for name, run in runs.items()}
    counts = {name: run.counts[place] for name, run in runs.items()}
    costs = {name: cost_of_work(both[name], run.idle) for name, run in runs.items()}
    totals = {name: total(parts) / due / 1000 for name, parts in costs.items()}
    earlier = {name: [run.idle, *run.busy][place].after for name, run in runs.items()}
    warming = {name: Phase(earlier[name], phase.before, [], {}) for name, phase in both.items()}

    yield (
        Row("  samples, % of those due"),
        {n: 100 * taken / due for n, (taken, _) in counts.items()},
    )
    yield (
        Row("  stacks complete, %"),
        {n: 100 * whole / taken for n, (taken, whole) in counts.items()},
    )
    yield Row("  thousand instructions a sample"), totals
    for part in costs[OURS]:
        yield Row(f"    {part}"), {n: c[part] / due / 1000 for n, c in costs.items() if part in c}
    yield Row("    jitprof's, %", at_most=50, judged=PEER), shares(totals)
    warm_up = {name: total(phase.instructions()) / 1e6 for name, phase in warming.items()}
    yield Row("  warming up, million instructions"), warm_up
    yield from memory_figures(both)


def opentelemetry(settings: Settings) -> Figures:
    """Against the OpenTelemetry eBPF profiler, in a guest whose clock counts instructions"""
    assert settings.otel
    chosen = works.chosen(settings)
    files = [settings.otel, harness.built(SINK), *(file for work in chosen for file in work.files)]
    with CountingGuest(files) as guest:
        for rate in settings.rates:
            runs = {OURS: run_jitprof(guest, settings, rate), PEER: run_peer(guest, settings, rate)}
            if rate <= ALWAYS_ON:
                yield Row(f"idle, at {rate} Hz"), {}
                yield from idle_figures(runs)
            for place, work in enumerate(chosen):
                yield Row(f"{work.title}, at {rate} Hz"), {}
                yield from work_figures(runs, place, rate * seconds_of_work(settings, rate))
