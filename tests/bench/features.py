"""The benchmarks of single features, each against its own target."""

import json
import re
import subprocess
import time
from dataclasses import replace

import annotating
import collecting
import harness
import meter
import works
from profilers import Jitprof, Perf
from stacks import Stacks
from table import OURS, Figures, Row
from works import Command, Settings, Work

SPLIT = {"50": 50, "30": 30, "20": 20}
SWITCHES_PER_SECOND = 50_000


def split_error(stacks: Stacks) -> float:
    """The furthest that a share is from its known answer, in points."""
    seconds = dict.fromkeys(SPLIT, 0.0)
    for stack in stacks:
        if burner := re.search(r"burn_?(\d\d)", " ".join(stack.frames)):
            seconds[burner[1]] += stack.seconds
    return max(abs(100 * seconds[part] / sum(seconds.values()) - SPLIT[part]) for part in SPLIT)


def accuracy(settings: Settings) -> Figures:
    """The error in a 50/30/20 split among three functions"""
    script = [harness.WORKLOAD_SOURCES / "split.js", settings.seconds]
    for work in (
        Work("native", [harness.workload("split")], [settings.seconds]),
        Work("JavaScript", [settings.node], script, "node"),
    ):
        with Jitprof() as ours, Perf() as perf:
            ours.start()
            ours.run(work)
            perf.run(work, [*perf.recorder(), "--"])
            both = {ours.name: ours.session.folded("--all"), perf.name: perf.stacks()}
        errors = {name: split_error(stacks) for name, stacks in both.items()}
        yield Row(f"{work.title}, points", at_most=2), errors


def start(_: Settings) -> Figures:
    """Starting beside a busy process"""
    busy = harness.workload("split"), harness.PATIENCE
    with Jitprof() as ours:
        ours.session.spawn(*busy)
        began = time.monotonic()
        ours.start()
        harness.wait_until(lambda: bool(ours.session.status()["samples"]), "there is a sample")
        taken = {ours.name: 1000 * (time.monotonic() - began)}
    with Perf() as perf:
        pid = perf.session.spawn(*busy).pid
        began = time.monotonic()
        perf.session.run(*perf.recorder(), "--pid", pid, "--", "sleep", 0.5)
        first = perf.script("--hide-call-graph", "--fields", "time").split(":")[0]
        taken[perf.name] = 1000 * (float(first) - began)
    yield Row("from exec to the first sample, ms", at_most=300), taken


def announce(_: Settings) -> Figures:
    """Announcing a function, against a flushed perf-map line"""
    for state in ("no daemon", "a daemon"):
        with harness.Session() as session:
            if state == "a daemon":
                session.start()
            process = session.run(harness.built("tests/bench/announce"), stdout=subprocess.PIPE)
            assert process.stdout
            cost = json.load(process.stdout)
        ours, theirs = cost["announce_ns"], cost["perf_map_ns"]
        yield Row(f"with {state}, ns"), {OURS: ours, "perf map": theirs}
        yield Row(f"with {state}, % of a line", at_most=20), {OURS: 100 * ours / theirs}


def scopes(_: Settings) -> Figures:
    """Scopes and labels, for each call"""
    with harness.Session() as session:
        process = session.run(harness.built("tests/bench/scopes"), stdout=subprocess.PIPE)
        assert process.stdout
        cost = json.load(process.stdout)
    yield Row("entering or leaving a scope, ns", at_most=10), {OURS: cost["scope_ns"]}
    yield Row("setting a label, ns"), {OURS: cost["label_ns"]}


def unflagged(settings: Settings) -> dict[str, Command]:
    """The 50/30/20 program in each runtime that is read from outside."""
    sources, seconds = harness.WORKLOAD_SOURCES, harness.PATIENCE
    return {
        "Node": [settings.node, sources / "split.js", seconds],
        "Java": ["java", sources / "java/Scenes.java", "split"],
        "Python": ["/usr/bin/python3", sources / "split.py", seconds],
    }


def first_named_sample(session: harness.Session, pid: int, since: float) -> float:
    """The time of the first sample that is in a burner, found by halving."""
    early, late = since, time.time()
    while late - early > 0.002:
        middle = (early + late) / 2
        stacks = session.folded("--pid", pid, "--until", f"@{middle:.6f}")
        named = any("burn" in frame for stack in stacks for frame in stack.frames)
        early, late = (early, middle) if named else (middle, late)
    return late


def attach(settings: Settings) -> Figures:
    """From jitprof-attach to the first named sample, with a daemon that has seen nothing yet"""
    for name, command in unflagged(settings).items():
        with harness.Session() as session:
            session.start("--frequency", 0)
            process = session.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            time.sleep(4)
            asked = time.time()
            session.command("attach", "-d", 1, process.pid)
            process.kill()
            taken = first_named_sample(session, process.pid, asked) - asked
        yield Row(f"{name}, ms", at_most=200), {OURS: 1000 * taken}


def collections(settings: Settings) -> Figures:
    """What --gc adds to real programs"""
    short = works.typescript(replace(settings, quick=True))
    programs = {"tsc": short, "javac": works.javac(settings), "NetworkX": works.python(settings)}
    for name, cost in collecting.measure_all(programs):
        yield Row(f"{name}: collections a CPU-second"), {OURS: cost.rate}
        yield Row(f"{name}: in its probes, %", at_most=1), {OURS: cost.probes_percent}
        yield Row(f"{name}: in the daemon, %", at_most=1), {OURS: cost.daemon_percent}


def annotate(settings: Settings) -> Figures:
    """Annotating the ten hottest functions of the TypeScript compiler"""
    compiler = works.typescript(replace(settings, quick=True))
    ours = annotating.with_jitprof(compiler.command())
    inject, listing = annotating.with_perf(compiler.command(harness.NODE_JITDUMP))
    yield Row("CPU time, ms"), {OURS: 1000 * ours, "perf": 1000 * (inject + listing)}
    yield Row("  perf inject"), {"perf": 1000 * inject}
    yield Row("times faster than perf", at_least=10), {OURS: (inject + listing) / ours}


def off_cpu(settings: Settings) -> Figures:
    """--off-cpu on two threads that take turns on one CPU, 50,000 times a second"""
    switches = SWITCHES_PER_SECOND * settings.seconds

    def measure(*options: str) -> tuple[float, float, float]:
        with Jitprof(rate=0) as profiler:
            session = profiler.session
            profiler.start()
            relay = [harness.workload("blocking"), "relay", switches // 2]
            process = session.spawn(*relay, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            session.command("attach", "-F", 1, *options, process.pid)
            before, began = meter.cpu_seconds(profiler.cgroup), time.monotonic()
            own = float(process.communicate(b"\n")[0].split()[-1])
            rate = switches / (time.monotonic() - began)
            session.report("--counters")
            return own, meter.cpu_seconds(profiler.cgroup) - before, rate

    (*plain, _), (*followed, rate) = measure(), measure("--off-cpu")
    to_percent = 100 * SWITCHES_PER_SECOND / switches
    in_process, in_daemon = (to_percent * (b - a) for a, b in zip(plain, followed, strict=True))
    yield Row("added CPU time, % of one CPU", at_most=5), {OURS: in_process + in_daemon}
    yield Row("  in the process"), {OURS: in_process}
    yield Row("  in the daemon"), {OURS: in_daemon}
    # Walks are budgeted by the clock, so a busy machine overstates the cost of each switch.
    yield Row("switches a second", at_least=0.8 * SWITCHES_PER_SECOND), {OURS: rate}
