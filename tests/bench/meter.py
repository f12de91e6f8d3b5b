"""Measures programs from outside, by the cgroup they run in, so that no child process escapes."""

import contextlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MEMORY_INTERVAL = 0.005  # seconds


@dataclass
class Memory:
    """Bytes. RSS counts a shared page once for each process, PSS once among all who share it."""

    pss: int = 0
    rss: int = 0


def writing_pid(file: Path) -> list[str]:
    """What to put before a command to have its pid written to `file` first."""
    return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(file)]


def entering(cgroup: Path) -> list[str]:
    """What to put before a command to have it run in `cgroup`."""
    cgroup.mkdir(exist_ok=True)
    return writing_pid(cgroup / "cgroup.procs")


def redirecting(file: Path) -> list[str]:
    """What to put before a command to have all that it prints go to `file`."""
    return ["sh", "-c", 'exec "$@" >"$0" 2>&1', str(file)]


def growth(before: dict[str, float], after: dict[str, float]) -> dict[str, float]:
    return {name: after[name] - before[name] for name in after}


def cpu_seconds(cgroup: Path) -> float:
    counters = dict(line.split() for line in (cgroup / "cpu.stat").read_text().splitlines())
    return int(counters["usage_usec"]) / 1e6


def memory(cgroup: Path) -> Memory:
    total = Memory()
    for pid in (cgroup / "cgroup.procs").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            kilobytes = dict(re.findall(r"^(Pss|Rss): +(\d+)", rollup, re.MULTILINE))
            total.pss += 1024 * int(kilobytes.get("Pss", 0))
            total.rss += 1024 * int(kilobytes.get("Rss", 0))
    return total


@contextlib.contextmanager
def peak_memory(cgroup: Path) -> Iterator[Memory]:
    """The most that the cgroup's processes hold together while the block runs."""
    peak = Memory()
    done = threading.Event()

    def watch() -> None:
        while not done.wait(MEMORY_INTERVAL):
            now = memory(cgroup)
            peak.pss, peak.rss = max(peak.pss, now.pss), max(peak.rss, now.rss)

    cgroup.mkdir(exist_ok=True)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
