"""What sampling costs on this machine, against the peers that can be confined to the work."""

import os
import subprocess
import time

import meter
import works
from profilers import PROFILERS, Cost, Floor, Jitprof, Perf, Profiler
from table import OURS, Figures, Row, shares
from works import ALWAYS_ON, Command, Settings, Work

BUSY_PERCENT_MAX = 0.25
SETTLE_SECONDS = 3


def measure(profiler: Profiler, work: Work) -> tuple[Cost, float]:
    """Also all the CPU time that was used in the work's cgroup."""
    with profiler:
        return profiler.measure(work), meter.cpu_seconds(profiler.session.cgroup)


def compare(work: Work, rate: int) -> Figures:
    """Costs are divided by the samples that are due, the same number for every profiler."""
    floor, busy_seconds = measure(Floor(rate), work)
    kinds = [kind for kind in PROFILERS if kind.only_for in ("", work.runtime)]
    costs = {kind.name: measure(kind(rate), work)[0] for kind in kinds}
    due = busy_seconds * rate

    def per_sample(seconds: dict[str, float]) -> dict[str, float]:
        return {name: 1e6 * value / due for name, value in seconds.items()}

    def part(wanted: str) -> dict[str, float]:
        return {name: cost.parts[wanted] for name, cost in costs.items() if wanted in cost.parts}

    own = {name: sum(cost.parts.values()) for name, cost in costs.items() if cost.parts}
    # BPF programs run in the target's time, so they are part of its slowdown.
    slowdown = {name: cost.target - floor.target for name, cost in costs.items()}
    beyond = {name: slowdown[name] - cost.parts.get("BPF", 0) for name, cost in costs.items()}
    whole = {name: own.get(name, 0) + max(0, beyond[name]) for name in costs}
    cold = {name: whole[name] + cost.start for name, cost in costs.items()}
    complete = {n: 100 * c.complete_samples / c.samples for n, c in costs.items() if c.samples}

    yield Row(f"{work.title}, at {rate} Hz"), {}
    yield Row("  samples, % of those due"), {n: 100 * c.samples / due for n, c in costs.items()}
    yield Row("  stacks complete, %"), complete
    yield Row("  the profiler's µs a sample"), per_sample(own)
    for name in costs[OURS].parts:
        yield Row(f"    {name}"), per_sample(part(name))
    yield Row("    jitprof's, %"), shares(own)
    yield Row("  the target's slowdown, µs a sample"), per_sample(slowdown)
    yield Row("  both, µs a sample"), per_sample(whole)
    yield Row("    jitprof's, %", at_most=20, judged=Perf.name), shares(whole)
    yield Row("  start, ms"), {name: 1000 * costs[name].start for name in part("report")}
    yield Row("    jitprof's, % with the start"), shares(cold)
    if rate <= ALWAYS_ON:
        recording = {n: own[n] - costs[n].parts.get("report", 0) for n in own}
        percent = {name: 100 * seconds / busy_seconds for name, seconds in recording.items()}
        yield Row("  recording, % of the work", at_most=BUSY_PERCENT_MAX), percent


def peers(settings: Settings) -> Figures:
    """Against perf, async-profiler and py-spy"""
    for work in works.chosen(settings):
        for rate in settings.rates:
            yield from compare(work, rate)


def used_within(profiler: Jitprof, seconds: float) -> tuple[dict[str, float], float]:
    """The CPU seconds of the profiler by part, and of the work."""
    before, work_before = profiler.used(), meter.cpu_seconds(profiler.session.cgroup)
    time.sleep(seconds)
    work = meter.cpu_seconds(profiler.session.cgroup) - work_before
    # Before the next query, which an idle daemon would not have had.
    processes = meter.cpu_seconds(profiler.cgroup)
    return meter.growth(before, profiler.used() | {"processes": processes}), work


def when_busy(title: str, commands: list[Command], warm_up: int, seconds: int) -> Figures:
    with Jitprof(ALWAYS_ON) as profiler:
        profiler.start()
        for command in commands:
            profiler.session.spawn(*command)
        time.sleep(warm_up)
        parts, busy = used_within(profiler, seconds)
        counts = profiler.session.report("--since", f"-{seconds}s", "--counters")

    row = Row(f"{title}, % of their CPU time", at_most=BUSY_PERCENT_MAX)
    yield row, {OURS: 100 * sum(parts.values()) / busy}
    for name, used in parts.items():
        yield Row(f"  {name}"), {OURS: 100 * used / busy}
    yield Row("  stacks complete, %"), {OURS: 100 * counts["complete_samples"] / counts["samples"]}


def always_on(settings: Settings) -> Figures:
    """The always-on rate: idle; all the work over and over at once; two long-lived compilers"""
    seconds = 5 * settings.seconds
    with Jitprof(ALWAYS_ON) as profiler:
        profiler.start()
        time.sleep(SETTLE_SECONDS)
        yield Row("start, ms"), {OURS: 1000 * sum(profiler.used().values())}
        idle, _ = used_within(profiler, seconds)
    machine = seconds * len(os.sched_getaffinity(0))
    yield Row("idle, % of the machine", at_most=0.02), {OURS: 100 * sum(idle.values()) / machine}

    endless = [work.endless() for work in works.chosen(settings)]
    yield from when_busy("new processes", endless, seconds, 2 * seconds)
    yield from when_busy("long-lived ones", works.residents(settings), 4 * seconds, 2 * seconds)


def memory(settings: Settings) -> Figures:
    """Peak memory while recording the TypeScript compiler"""
    work = works.typescript(settings)
    with Jitprof() as ours:
        ours.start()
        with meter.peak_memory(ours.cgroup) as our_peak:
            ours.run(work)
            ours.used()
        maps = ours.kernel_bytes()
    with Perf() as perf, meter.peak_memory(perf.cgroup) as peak:
        perf.run(work, [*perf.recorder(), "--"])
    yield (
        Row("PSS and BPF maps, MB", 64),
        {OURS: (our_peak.pss + maps) / 1e6, perf.name: peak.pss / 1e6},
    )
    yield (
        Row("RSS and BPF maps, MB", 64),
        {OURS: (our_peak.rss + maps) / 1e6, perf.name: peak.rss / 1e6},
    )
    yield Row("BPF maps, MB"), {OURS: maps / 1e6}


def together(settings: Settings) -> Figures:
    """Recording the TypeScript compiler, javac and NetworkX's tests at once"""
    programs = {"Node": works.typescript, "Java": works.javac, "Python": works.python}
    commands = [work(settings).command() for work in programs.values()]
    with Jitprof() as profiler:
        session = profiler.session
        profiler.start()
        with meter.peak_memory(profiler.cgroup) as peak:
            processes = [session.spawn(*each, stdout=subprocess.DEVNULL) for each in commands]
            for process in processes:
                process.wait()
        maps = profiler.kernel_bytes()
        yield Row("PSS and BPF maps, MB", at_most=64), {OURS: (peak.pss + maps) / 1e6}
        yield Row("RSS and BPF maps, MB", at_most=64), {OURS: (peak.rss + maps) / 1e6}
        for name, process in zip(programs, processes, strict=True):
            counts = session.report("--pid", process.pid, "--counters")
            complete = 100 * counts["complete_samples"] / counts["samples"]
            named = 100 * counts["named_frames"] / counts["frames"]
            yield Row(f"{name}: stacks complete, %", at_least=99), {OURS: complete}
            yield Row(f"{name}: frames named, %", at_least=99.5), {OURS: named}
