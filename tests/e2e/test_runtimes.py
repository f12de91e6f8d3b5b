"""Real runtimes, through their perf maps and jitdumps."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from answers import assert_split, complete_percent, row_named
from commands import PIPES, files, finish
from conftest import required
from harness import (
    NODE_JITDUMP,
    NODE_PERF_MAP,
    WORKLOAD_SOURCES,
    let_run,
    program,
    wait_until,
    workload,
)
from node_stage import SPLIT_JS
from splits import SHARES, SPLITS, burning, named_percent, switched_on

NODE_SWITCH = "--perf-prof --interpreted-frames-native-stack"

both_sources = pytest.mark.parametrize(
    "flags", [NODE_JITDUMP, NODE_PERF_MAP], ids=["jitdump", "perf-map"]
)


def js_function(name):
    """The line and column that V8 gives a function of split.js: those of its parenthesis."""
    for number, line in enumerate(SPLIT_JS.read_text().splitlines(), start=1):
        if line.startswith(f"function {name}("):
            return number, line.index("(") + 1
    raise KeyError(name)


def js_frame(name):
    return "{} ({}:{}:{})".format(name, SPLIT_JS, *js_function(name))


def start_and_warm(session, *argv):
    process = session.spawn(*argv)
    let_run(process, 0.5)
    return process


@both_sources
def test_node_split(daemon, node, flags):
    pid = daemon.run(node, *flags, SPLIT_JS, 4).pid
    names = ("burn50", "burn30", "burn20")
    stacks = daemon.folded("--pid", pid)
    assert_split(stacks, [js_frame(name) for name in names])

    report = daemon.report("--pid", pid)
    assert complete_percent(report) >= 99
    for name in names:
        row = row_named(report, name)
        assert (row["script"], row["line"], row["column"]) == (str(SPLIT_JS), *js_function(name))
        assert row["tiers"]["optimized"] > 0.5 * row["self_ns"]
        assert sum(row["tiers"].values()) == row["self_ns"]
        burning = stacks.having(js_frame(name))
        assert burning.share(lambda s, n=name: s.has_chain(js_frame("runRounds"), js_frame(n))) > 98
        assert burning.share(lambda stack: stack.frames[0] == "_start") >= 99


@pytest.mark.parametrize(
    ("tier", "switches"),
    [("interpreted", ["--max-lazy", "--max-optimized-bytecode-size=0", "--no-sparkplug"]),
     ("baseline", ["--max-optimized-bytecode-size=0", "--always-sparkplug"])],
    ids=["interpreted", "baseline"],
)  # fmt: skip
def test_node_tier(daemon, node, tier, switches):
    pid = daemon.run(node, *NODE_JITDUMP, "--no-maglev", *switches, SPLIT_JS, 1).pid
    row = row_named(daemon.report("--pid", pid), "burn50")
    assert row["total_ns"] > 0.3e9
    assert row["total_tiers"][tier] > 0.95 * row["total_ns"]


def test_node_source_lines(daemon, node):
    pid = daemon.run(node, *NODE_JITDUMP, SPLIT_JS, 1).pid
    rows = daemon.report("--pid", pid, "--by", "line")["rows"]
    hottest = next(row for row in rows if row["name"] == "burn50")
    loop = js_function("burn50")[0] + 2
    assert hottest["source_line"] == loop


@both_sources
def test_node_older_than_the_daemon(session, node, flags):
    process = start_and_warm(session, node, *flags, SPLIT_JS, 2.5)
    session.start("--frequency", 0)
    session.command("attach", process.pid)
    assert process.wait() == 0
    report = session.report()
    assert row_named(report, "burn50")["total_ns"] > 0.35 * report["cpu_ns"]
    assert complete_percent(report) >= 99


def test_typescript_compiler(session, node, typescript):
    session.start()
    job = ["--noEmit", "--lib", "esnext,dom", typescript / "lib/typescript.d.ts"]
    compiler = session.spawn(node, *NODE_JITDUMP, typescript / "lib/tsc.js", *job)
    session.command("attach", compiler.pid)
    assert compiler.wait() == 0

    report = session.report()
    assert complete_percent(report) >= 99
    assert report["named_frames"] >= 0.98 * report["frames"]
    for name in ("createProgram", "checkSourceFile", "bindSourceFile"):
        assert row_named(report, name)["script"].endswith("tsc.js")
    tiers = {row["name"] for row in session.report("--by", "tier")["rows"]}
    assert tiers >= {"interpreted", "optimized", "native", "kernel"}

    def from_native_through_javascript_to_the_kernel(stack):
        frames = iter(stack.frames)
        parts = ("node::Start", "executeCommandLine (", "v8::internal::", "exc_page_fault")
        return all(any(part in frame for frame in frames) for part in parts)

    assert session.folded().where(from_native_through_javascript_to_the_kernel).seconds
    tree = session.command("report", "--tree").stdout
    assert "executeCommandLine" in tree
    assert max(map(len, tree.splitlines())) <= 100


@pytest.mark.parametrize("flags", [(), NODE_JITDUMP], ids=["plain", "jitdump"])
def test_node_gets_no_warning(daemon, node, flags):
    process = start_and_warm(daemon, node, *flags, SPLIT_JS, 600)
    assert NODE_SWITCH not in daemon.command("attach", process.pid).stderr
    assert NODE_SWITCH not in daemon.command("report", "--pid", process.pid).stderr


def what_attach_finds(daemon, process):
    found = daemon.command("attach", process.pid)
    return found.stdout + found.stderr


def test_hard_case_renamed_runtime(daemon, node):
    version = subprocess.check_output([node, "-p", "process.versions.v8"], text=True)
    renamed = shutil.copy(node, daemon.work / "billing")
    # A runtime that is mostly a shared library looks for it beside its own directory.
    (daemon.root / "lib").symlink_to(node.resolve().parents[1] / "lib")
    process = start_and_warm(daemon, renamed, SPLIT_JS, 600)
    found = what_attach_finds(daemon, process)
    assert f"V8 {'.'.join(version.split('.')[:3])}" in found
    wait_until(lambda: js_frame("burn50") in daemon.folded("--pid", process.pid).names, "named")


def test_hard_case_embedded_runtime(daemon):
    libpython = f"libpython{sysconfig.get_python_version()}.so.1.0"
    process = start_and_warm(daemon, workload("embedder"), libpython)
    assert "CPython 3." in what_attach_finds(daemon, process)


def test_a_program_called_node_is_no_runtime(daemon):
    impostor = shutil.copy(workload("split"), daemon.work / "node")
    assert "V8" not in what_attach_finds(daemon, start_and_warm(daemon, impostor, 600))


def defined(source, text):
    """The script and the line that has `text`."""
    lines = (WORKLOAD_SOURCES / source).read_text().splitlines()
    line = next(number for number, line in enumerate(lines, start=1) if text in line)
    return f"{WORKLOAD_SOURCES / source}:{line}"


# What the runtime is called, the frame of its hottest function, and how that one's caller starts.
MAPPED = {
    "deno": ("Deno", js_frame("burn50").replace("(", "(file://"), "runRounds ("),
    "erlang": ("Erlang", f"split:burn50/3 ({WORKLOAD_SOURCES}/split.escript)", "split:run_rounds"),
    "julia": ("Julia", f"burn50 ({defined('split.jl', 'function burn50')})", "run_rounds ("),
    "php": ("PHP", "burn50", ""),
    "ruby": ("Ruby", f"burn50 ({defined('split.rb', 'def burn50')})", ""),
    "mono": ("Mono", "Split:Burn50 (double)", "Split:RunRounds (int)"),
}


def assert_mapped_split(name, stacks, points):
    _, frame, caller = MAPPED[name]
    seconds = [burning(stacks, share).seconds for share in SHARES]
    assert [100 * part / sum(seconds) for part in seconds] == pytest.approx(SHARES, abs=points)
    assert named_percent(stacks) >= 99, stacks

    hottest = burning(stacks, 50)
    assert {own for own in hottest.names if "urn50" in own and "jfptr" not in own} == {frame}
    called = hottest.share(lambda s: s.frames[s.frames.index(frame) - 1].startswith(caller))
    assert called >= 97, hottest
    assert hottest.share(lambda stack: "[truncated" in stack.frames[0]) <= 3, hottest


@pytest.mark.parametrize("name", MAPPED)
def test_launched_runtime_is_named(idle, name):
    command = required(SPLITS[name].command, idle.root)
    idle.environment["HOME"] = str(idle.work)
    # PHP's worker makes its code after the fork, and names it in its parent's map.
    argv = [program("jitprof-run"), *command, 2, *(["fork"] if name == "php" else [])]
    done = finish(idle.spawn(*argv, **PIPES, text=True))
    assert (done.returncode, done.stdout) == (0, "" if name == "deno" else "ready\ndone\n")
    assert done.stderr.count("\n") == 1, done.stderr
    assert_mapped_split(name, idle.folded("jitprof.data"), points=4)

    rows = idle.report("jitprof.data")["rows"]
    hottest = next(row for row in rows if "urn50" in row["name"])
    assert hottest["tiers"]["optimized"] > 0.8 * hottest["self_ns"]
    assert set(files(idle)) <= {"jitprof.data", ".cache", ".julia"}
    for process in idle.report("jitprof.data", "--by", "process")["rows"]:
        assert not list(Path("/tmp").glob(f"[jp]*-{process['pid']}.*"))


@pytest.mark.parametrize("name", MAPPED)
def test_attached_runtime_is_named(idle, name):
    split = SPLITS[name]
    environment = {**idle.environment, **switched_on(split, idle.work)}
    process = idle.spawn(*required(split.command, idle.root), 1, env=environment, **PIPES)
    if name == "deno":
        let_run(process, 0.2)
    else:
        while process.stdout.readline() not in (b"ready\n", b""):
            pass
    found = idle.command("attach", process.pid)
    assert finish(process).returncode == 0
    assert f": {MAPPED[name][0]}" in found.stdout
    assert named_percent(idle.folded()) >= 99
    assert MAPPED[name][1] in idle.folded().names


def test_attach_says_that_run_would_name_it(idle):
    process = start_and_warm(idle, *required(SPLITS["ruby"].command, idle.root), 600)
    warning = idle.command("attach", process.pid).stderr
    assert "--yjit-perf" in warning
    assert "jitprof-run" in warning
