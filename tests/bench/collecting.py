"""What --gc costs. That is less than two runs differ by, so the probes' share is sampled."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

import harness
from works import Command, Work

# The kernel's frames from a breakpoint to the step over it, the BPF program included.
IN_PROBE = re.compile("uprobe|exc_int3|exc_debug")


@dataclass(frozen=True)
class Cost:
    """In percent of the program's CPU time."""

    rate: float
    probes_percent: float
    daemon_percent: float


def record(session: harness.Session, command: Command, *options: str) -> tuple[float, float]:
    """The CPU seconds of the program, and of the daemon meanwhile."""
    before = session.status()["cpu_ns"]["engine"]
    run = [harness.program("jitprof-run"), *options, "--", *command]
    quiet = subprocess.DEVNULL
    session.run(*run, stdout=quiet, stderr=quiet)
    engine = (session.status()["cpu_ns"]["engine"] - before) / 1e9
    return session.folded("jitprof.data").seconds, engine


def measure(session: harness.Session, command: Command) -> Cost:
    """At 999 Hz for the probes; at 1 Hz for the daemon, so that it has little else to do."""
    seconds, _ = record(session, command, "--gc")
    stacks = session.folded("jitprof.data")
    count = len(session.report("--gc", "jitprof.data")["collections"])
    probes = stacks.share(lambda stack: any(map(IN_PROBE.search, stack.frames)))
    slow = ("-F", "1")
    added = record(session, command, *slow, "--gc")[1] - record(session, command, *slow)[1]
    return Cost(count / seconds, probes, 100 * added / seconds)


def measure_all(programs: dict[str, Work]) -> Iterator[tuple[str, Cost]]:
    with harness.Session() as session:
        session.start("--frequency", 0)
        for name, work in programs.items():
            yield name, measure(session, work.command())
