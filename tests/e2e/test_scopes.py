"""Scopes and labels, against known splits."""

import re
import shutil
import subprocess
import sys

import harness
import pytest
from answers import MEMORY_BUDGET, SPLIT, assert_split, daemon_memory
from conftest import module_session
from container import Container
from harness import built, let_run, workload

OUTER, INNER = "[scope: outer.js]", "[scope: inner.js]"


shared = module_session(2999)


def scopes_of(stack):
    scopes = tuple(frame for frame in stack.frames if frame.startswith("[scope: "))
    assert set(scopes) <= set(stack.frames[: len(scopes) + 1]), stack
    return scopes


def scopes_under(stacks, function):
    return {scopes_of(stack) for stack in stacks.having(function)}


def labels(session, *selection):
    """Percent of the time, by label."""
    report = session.report(*selection, "--by", "label", "--threshold", 0)
    return {row["name"]: 100 * row["total_ns"] / report["cpu_ns"] for row in report["rows"]}


def burners(session, *selection):
    return session.folded(*selection).names & {*SPLIT, "burn_bare"}


@pytest.mark.parametrize("linked", ["shared", "static", "container"])
def test_every_sample_has_its_scopes_and_labels(shared, linked):
    command = [workload("scoped-static" if linked == "static" else "scoped"), "split", 0.6]
    if linked == "container":
        command = Container(shared, command[0]).command(*command[1:])
    shared.run(*command, cgroup=linked)
    selection = ("--cgroup", shared.cgroup / linked)

    stacks = shared.folded(*selection)
    assert [scopes_under(stacks, name) for name in SPLIT] == [{(OUTER,)}, {(OUTER, INNER)}, {()}]
    assert_split(stacks, points=4)

    shares = labels(shared, *selection)
    shares.pop("[no label]", None)
    assert shares == pytest.approx({"tenant=a": 50, "tenant=b": 30, "route=/x": 50}, abs=5)
    for wanted, expected in (
        (["tenant=a"], {"burn_50"}),
        (["route=/x"], {"burn_30", "burn_20"}),
        (["tenant=a", "route=/x", "tenant=b"], {"burn_30"}),
        (["tenant="], set()),
    ):
        assert burners(shared, *selection, *(f"--label={label}" for label in wanted)) == expected


def test_dump_and_reset_select_by_label(shared):
    pid = shared.run(workload("scoped"), "split", 0.2).pid
    saved = shared.work / "tenant.data"

    shared.command("ctl", "dump", "--pid", pid, "--label", "tenant=b", "-o", saved)
    assert labels(shared, saved) == pytest.approx({"tenant=b": 100, "route=/x": 100}, abs=2)
    shared.command("ctl", "reset", "--label", "tenant=b")
    assert burners(shared, "--pid", pid) == {"burn_50", "burn_20"}


def test_threads_start_bare_children_inherit_and_exec_drops(shared):
    shared.run(workload("scoped"), "family", 0.1, cgroup="family")
    selection = ("--cgroup", shared.cgroup / "family")

    stacks = shared.folded(*selection)
    assert scopes_under(stacks, "burn_50") == {("[scope: first thread]",)}
    assert scopes_under(stacks, "burn_bare") == scopes_under(stacks, "burn_30") == {()}
    assert scopes_under(stacks, "burn_20") == {("[scope: parent]", "[scope: child]")}
    assert burners(shared, *selection, "--label", "who=first") == {"burn_50"}
    assert burners(shared, *selection, "--label", "who=parent") == {"burn_20"}
    assert burners(shared, *selection, "--label", "other=second") == {"burn_30"}


def test_dlopen_and_a_second_copy(shared):
    """The thread is older than the library, and a copy that comes second says so."""
    library = built("agents/libjitprof.so")
    copy = shutil.copy(library, shared.work / "copy.so")
    script = f"""
import ctypes, errno, threading, time
def work():
    library = ctypes.CDLL("{library}")
    library.jitprof_scope_enter(b"plugin")
    library.jitprof_label(b"loaded", b"late")
    assert ctypes.CDLL("{copy}").jitprof_scope_enter(b"copy") == -errno.EBUSY
    while time.thread_time() < 0.3:
        sum(range(10000))
    print("done")
threading.Thread(target=work).start()
"""
    process = shared.run(sys.executable, "-c", script, stdout=subprocess.PIPE)
    assert process.stdout.read() == b"done\n"
    stacks = shared.folded("--pid", process.pid, "--label", "loaded=late")
    assert stacks.seconds > 0.2
    assert {scopes_of(stack) for stack in stacks} == {("[scope: plugin]",)}


def test_overflow_is_visible_and_counted(shared):
    before = shared.status()["events"]
    pid = shared.run(workload("scoped"), "overflow", 0.1).pid

    stacks = shared.folded("--pid", pid)
    assert scopes_under(stacks, "burn_50") == {("[scope: level]",) * 32 + ("[scope: …]",)}
    assert scopes_under(stacks, "burn_30") == {(f"[scope: x{'é' * 126}…]",)}
    shares = labels(shared, "--pid", pid)
    assert shares["[dropped]=too many labels"] == pytest.approx(50, abs=10)
    assert "forged=a tenant=b" in shares
    assert "tenant=b" not in shares
    after = shared.status()["events"]
    assert all(after[n] - before[n] > 100 for n in ("scopes_over_limit", "labels_over_limit"))


def test_a_daemon_that_starts_later_sees_them(session):
    process = session.spawn(workload("scoped"), "stay", harness.PATIENCE)
    let_run(process, 0.05)
    session.start("--frequency", 999)
    let_run(process, 0.1)
    process.kill()

    assert scopes_under(session.folded("--pid", process.pid), "burn_50") == {("[scope: once]",)}
    assert "set=once" in labels(session, "--pid", process.pid)


def test_millions_of_values_are_never_torn_and_cost_little(session):
    session.start("--frequency", 9999)
    process = session.run(workload("scoped"), "churn", 2, stdout=subprocess.PIPE)
    assert int(process.stdout.read()) > 1_000_000

    values = set(labels(session, "--pid", process.pid)) - {"[no label]"}
    assert len(values) > 10_000
    assert all(re.fullmatch(r"request=(\w+)-\1", value) for value in values)
    scopes = {scopes_of(stack) for stack in session.folded("--pid", process.pid)}
    names = {(f"[scope: {chr(ord('a') + i) * 4 * (i + 1)}]",) for i in range(26)}
    assert scopes == {(), *names}
    assert daemon_memory(session) < MEMORY_BUDGET


def test_a_threads_scopes_nest_with_those_of_scripts(shared, runtime):
    (shared.work / "host.js").write_text(f"""
const {{ symbols }} = require("bun:ffi").dlopen("{built("agents/libjitprof.so")}", {{
  jitprof_scope_enter: {{ args: ["ptr"], returns: "int" }},
}});
globalThis.enter = (name) => symbols.jitprof_scope_enter(Buffer.from(name + "\\0"));
globalThis.burn = function burn() {{
  while (process.cpuUsage().user < 1e6) for (let i = 0; i < 1e6; i++);
}};
symbols.jitprof_scope_enter(Buffer.from("request\\0"));
(0, eval)("enter('step'); burn(); 0 //# sourceURL=guest.js");
""")
    pid = shared.run(runtime("bun", "bun"), "host.js").pid

    burning = shared.folded("--pid", pid).where(lambda s: any("burn (" in f for f in s.frames))
    nested = [f"[scope: {name}]" for name in ("request", "guest.js", "step")]
    assert burning.share(lambda stack: list(scopes_of(stack)[-3:]) == nested) >= 99, burning
