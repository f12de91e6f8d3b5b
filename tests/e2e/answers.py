"""What a right profile looks like, as assertions."""

from pathlib import Path

from harness import WORKLOAD_SOURCES, children_of
from pytest import approx

SPLIT = ("burn_50", "burn_30", "burn_20")
MEMORY_BUDGET = 50e6
UNNAMED = "[generated code]"


def line_of(source, text):
    """The number of the first line that has the text, in a file below tests/workloads."""
    lines = (WORKLOAD_SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, start=1) if text in line)


def assert_split(stacks, names=SPLIT, expected=(50, 30, 20), points=2):
    assert stacks.split(*names) == approx(expected, abs=points), stacks


def assert_time(stacks, seconds):
    """Generous: the sampling clock also runs while a hypervisor has taken the CPU away."""
    assert 0.8 * seconds <= stacks.seconds <= 1.5 * seconds, stacks


def assert_called_by(stacks, *chain, percent=99):
    """There are stacks with the last of `chain`, and the others are its direct callers."""
    found = stacks.having(chain[-1])
    assert found.seconds, f"no {chain[-1]} in {stacks}"
    assert found.share(lambda s: s.frames[0] == "_start" and s.has_chain(*chain)) >= percent, found


def assert_right_or_marked(stacks, *chain):
    """No stack that lacks `chain` passes for complete."""
    wrong = stacks.where(lambda s: not s.has_chain(*chain) and "[truncated" not in s.frames[0])
    assert not wrong.seconds, wrong


def complete_percent(report):
    return 100 * report["complete_samples"] / report["samples"]


def row_named(report, name):
    """A workload's pid is the launcher's at first, and that has a `main` too."""
    rows = [row for row in report["rows"] if row["name"] == name]
    rows = [row for row in rows if not row.get("module", "").endswith("/workloads/launch")]
    assert len(rows) == 1, rows or [row["name"] for row in report["rows"][:20]]
    return rows[0]


def proc_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def daemon_memory(session):
    """Bytes: the engine at its peak, the monitor, whose peak is over at start, and the BPF maps."""
    resident = proc_status(engine_of(session))["VmHWM"], proc_status(session.daemon.pid)["VmRSS"]
    kilobytes = sum(int(size.split()[0]) for size in resident)
    return 1024 * kilobytes + session.status()["memory_bytes"]["bpf"]


def engine_of(session):
    """The monitor's oldest child."""
    return children_of(session.daemon.pid)[0]


def assert_callees(jit, expected, stray=0.03):
    """The fake JIT spent the `expected` seconds under each name, and next to none under others."""
    seconds = jit.callees()
    total = sum(expected.values())
    shares = {name: part / sum(seconds.values()) for name, part in seconds.items()}
    for name in {*seconds, *expected}:
        wanted = approx(expected.get(name, 0) / total, abs=stray)
        assert shares.get(name, 0) == wanted, (name, seconds, jit.session.folded("--pid", jit.pid))
    assert sum(seconds.values()) >= 0.8 * total, (seconds, jit.session.folded("--pid", jit.pid))
