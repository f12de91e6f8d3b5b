"""The load of a large machine, on a daemon that tests/bench/replay.c is linked into."""

import time

import harness
import meter
import works
from table import OURS, Figures, Row

WANTED_RATE = 256 * 99
REAL_FREQUENCY = 5000  # on each CPU


def replay(settings: works.Settings) -> Figures:
    """The samples of 256 CPUs at 99 Hz, from all the work over and over at once"""
    seconds = 10 * settings.seconds
    with harness.Session() as tools, harness.Session() as session:
        daemon = tools.cgroup / "daemon"
        session.start(
            *("--frequency", REAL_FREQUENCY),
            prefix=meter.entering(daemon),
            binary="tests/bench/jitprofd-replay",
        )
        for work in works.chosen(settings):
            session.spawn(*work.endless())
        time.sleep(seconds / 3)
        began, before, used = time.monotonic(), session.status(), meter.cpu_seconds(daemon)
        time.sleep(seconds)
        taken, after = time.monotonic() - began, session.status()
        used = meter.cpu_seconds(daemon) - used

    rate = (after["stored"] - before["stored"]) / taken
    yield Row("samples stored a second", at_least=round(0.98 * WANTED_RATE)), {OURS: rate}
    yield Row("samples lost", at_most=0), {OURS: after["lost"]}
    yield Row("the daemon, % of one CPU", at_most=25), {OURS: 100 * used / taken}
    yield Row("the engine's memory, MB"), {OURS: after["memory_bytes"]["engine"] / 1e6}
