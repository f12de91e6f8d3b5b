"""CPython, started with no switch and read from outside."""

import re
import shutil
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from answers import SPLIT, UNNAMED, assert_split, complete_percent, line_of, row_named
from arch import LOST_LEAF
from harness import WORKLOAD_SOURCES, cpu_seconds, let_run, wait_until, workload

SPLIT_PY = WORKLOAD_SOURCES / "split.py"
SCENES = WORKLOAD_SOURCES / "scenes.py"
DEBIAN = Path("/usr/bin/python3")  # static, stripped and not position-independent
EVALUATOR = "_PyEval_EvalFrameDefault"
PYTHON_FRAME = re.compile(r"(.*) \((.*?):\d+(?::\d+)?\)")
REFUSAL = "This build cannot be read from outside"
SUITE = ["networkx.algorithms.flow.tests.test_gomory_hu", "networkx.algorithms.tree"]


@pytest.fixture(params=["3.11", "3.12", "3.13", "3.14", "3.15"])
def python(request, runtime):
    return DEBIAN if request.param == "3.11" else runtime(f"python{request.param}", "python3")


def short(frame):
    """A Python frame's qualified name, or a machine frame as it is."""
    found = PYTHON_FRAME.fullmatch(frame)
    return found[1] if found else frame


def python_frames(stack):
    return tuple(short(f) for f in stack.frames if PYTHON_FRAME.fullmatch(f) or f == UNNAMED)


def frame_of(name, source=SCENES):
    line = line_of(source, f"def {name.split('.')[-1]}(")
    return f"{name} ({source}:{line})"


def wait_for_names(daemon, process, *wanted):
    """Until a stack has passed through every library, some lack their Python frames."""

    def seen():
        assert process.poll() is None
        return any(
            set(wanted) <= set(map(short, stack.frames))
            for stack in daemon.folded("--pid", process.pid)
        )

    wait_until(seen, f"{wanted} are named")


def record(daemon, process, seconds):
    daemon.command("attach", process.pid)
    let_run(process, seconds)
    daemon.command("ctl", "detach", process.pid)
    return daemon.folded()


def play(daemon, python, scene, *arguments, seconds=0.4, flags=(), warm=()):
    process = daemon.spawn(python, *flags, SCENES, scene, *arguments, stdin=subprocess.PIPE)
    wait_for_names(daemon, process, *(warm or [scene]))
    return record(daemon, process, seconds)


def assert_chain(stacks, *chain):
    """Those with the last of `chain` have just these Python frames after the first."""
    found = stacks.where(lambda stack: chain[-1] in python_frames(stack))
    assert found.seconds, f"no {chain[-1]} in {stacks}"
    wanted = f";{';'.join(chain)};"
    assert found.share(lambda s: wanted in f";{';'.join(python_frames(s))};") >= 98, found


def test_split_outlives_the_process(daemon, python):
    pid = daemon.run(python, SPLIT_PY, 2).pid
    stacks = daemon.folded("--pid", pid)
    assert_split(stacks, [frame_of(name, SPLIT_PY) for name in SPLIT])
    assert_chain(stacks, "<module>", "run_rounds", "burn_30")
    report = daemon.report("--pid", pid)
    assert complete_percent(report) >= 99
    assert list(row_named(report, "spin")["tiers"]) == ["interpreted"]


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.15"], indirect=True)
def test_lines(daemon, python):
    play(daemon, python, "lines", seconds=2)
    rows = daemon.report("--by", "line", "--threshold", 0)["rows"]
    times = {row["source_line"]: row["total_ns"] for row in rows if row["name"] == "lines"}
    shares = [
        100 * times[line_of(SCENES, f"# line of {n}")] / sum(times.values()) for n in (50, 30, 20)
    ]
    # The recording starts and ends inside a round, which is a sixtieth of it.
    assert shares == pytest.approx([50, 30, 20], abs=2)


def test_frames_interleave_with_c(daemon, python):
    plugin = workload("libfirst.so")
    stacks = play(daemon, python, "through_c", plugin, warm=["through_c", "first_work"])
    order = (EVALUATOR, frame_of("through_c"), "ffi_call", "qsort_r", EVALUATOR)
    order += (frame_of("Order.compare"), "ffi_call", "plugin_run", "first_work")

    def in_order(stack):
        frames = iter(stack.frames)
        return all(any(part in frame for frame in frames) for part in order)

    assert stacks.having("first_work").share(in_order) >= 99, stacks
    assert_chain(stacks, "<module>", "repeat", "through_c", "Order.compare")


def test_python_callers_of_code_that_cannot_be_unwound(daemon, python):
    stacks = play(daemon, python, "machine_code", LOST_LEAF.hex(), warm=["machine_code", UNNAMED])
    callers = ("[truncated: no frame pointer]", f"<module> ({SCENES}:1)", frame_of("repeat"))
    callers += (frame_of("machine_code"), UNNAMED)
    assert stacks.share(lambda stack: stack.frames[:5] == callers) >= 98, stacks


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_experimental_jit(daemon, runtime, version):
    python = runtime(f"python{version}", "python3")
    pid = daemon.run(python, SPLIT_PY, 1.5, env={**daemon.environment, "PYTHON_JIT": "1"}).pid
    stacks = daemon.folded("--pid", pid)
    assert_split(stacks, [frame_of(name, SPLIT_PY) for name in SPLIT])
    assert stacks.having(frame_of("spin", SPLIT_PY)).seconds > 0.85 * stacks.seconds, stacks


def test_threads(daemon, python):
    plugin = workload("libfirst.so")
    stacks = play(daemon, python, "threads", plugin, warm=["without_gil", "first_work"])
    start = ("Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run")
    in_c = stacks.having("first_work")
    assert in_c.share(lambda stack: python_frames(stack) == (*start, "without_gil")) >= 99, in_c
    spinning = stacks.having(frame_of("spin"))
    expected = {(*start, "brief_thread", "spin"), ("<module>", "repeat", "threads", "spin")}
    assert {python_frames(stack) for stack in spinning} >= expected
    assert spinning.share(lambda stack: python_frames(stack) in expected) >= 99, spinning


def test_generators_and_coroutines(daemon, python):
    stacks = play(daemon, python, "suspended", warm=["suspended", "inner_task"])
    assert_chain(stacks, "suspended", "delegator", "producer")
    assert_chain(stacks, "Handle._run", "outer_task", "inner_task")


def test_frames_being_entered_and_left(daemon, python):
    stacks = play(daemon, python, "calls", seconds=1.5)
    start = ("<module>", "repeat", "calls", "branch")
    paths = [(*start, "leaf", "Order.__init__"), (*start, "numbers")]
    possible = {path[:length] for path in paths for length in range(2, len(path) + 1)}
    named = stacks.where(lambda s: python_frames(s) and UNNAMED not in s.frames)
    wrong = named.where(lambda stack: python_frames(stack) not in possible)
    assert not wrong.seconds, wrong
    assert named.seconds > 0.98 * stacks.seconds, stacks
    # Only a generator is resumed by gen_iternext, whatever ran at that depth before.
    resumed = named.where(lambda stack: any(f.startswith("gen_iternext") for f in stack.frames))
    assert frame_of("leaf") not in resumed.names, resumed
    assert {python_frames(stack) for stack in stacks} >= set(paths)


def test_names(daemon, python):
    found = play(daemon, python, "names").names
    line = line_of(SCENES, "def größe")
    assert found >= {
        frame_of("größe"),
        frame_of("計算"),
        f"snake_🐍 (/żółw.py:{line})",
        f"a\\x3bb (/subclass.py:{line})",
        f"{'long_' * 200} (/byte_\ufffd.py:{line})",
    }
    assert len([name for name in found if name.startswith("<lambda>")]) == 2


def test_reused_addresses_never_give_a_wrong_name(daemon, python):
    stacks = play(daemon, python, "churn", seconds=1.5).having(frame_of("spin"))
    named = stacks.where(lambda stack: UNNAMED not in stack.frames)
    assert len({python_frames(stack) for stack in named}) >= 3, stacks
    for stack in named:
        _, _, _, lane, _, made, _ = python_frames(stack)
        assert re.fullmatch(rf"{lane}_\d+", made), stack
        assert stack.has(f"{made} (<{made.replace('_', ' ')}>:1)"), stack


def test_forked_children(daemon, python):
    stacks = play(daemon, python, "forks", seconds=0.03)
    assert_chain(stacks, "<module>", "repeat", "forks", "in_child")


def test_subinterpreter(daemon, python):
    process = daemon.spawn(python, SCENES, "subinterpreter", stdin=subprocess.PIPE)
    wait_for_names(daemon, process, "subinterpreter", "guest")
    stacks = record(daemon, process, 0.4)
    assert_chain(stacks, "<module>", "repeat", "subinterpreter", "<module>", "guest")


@pytest.mark.parametrize("python", ["3.11", "3.14"], indirect=True)
@pytest.mark.parametrize("depth", [400, 3000, 20000])
def test_recursion(daemon, python, depth):
    stacks = play(daemon, python, "deep", depth, seconds=0.1, warm=["spin"])
    spinning = stacks.having(frame_of("spin"))
    assert spinning.seconds
    for stack in spinning:
        if depth < 1000:
            assert python_frames(stack).count("descend") == depth + 1
        else:
            assert stack.frames[:2] == ("[truncated: depth limit]", frame_of("descend"))


@pytest.mark.parametrize(
    ("version", "option"),
    [("3.12", "perf"), ("3.13", "perf"), ("3.13", "perf_jit"), ("3.14", "perf_jit"),
     ("3.15", "perf"), ("3.15", "perf_jit")],
)  # fmt: skip
def test_trampolines_name_no_function_twice(daemon, runtime, version, option):
    python = runtime(f"python{version}", "python3")
    stacks = play(daemon, python, "lines", flags=["-X", option], warm=["<module>", "spin"])
    spinning = stacks.having(frame_of("spin"))
    assert_chain(spinning, "<module>", "repeat", "lines", "spin")
    assert not any(name.startswith("py::") for name in spinning.names), spinning
    assert complete_percent(daemon.report()) >= 99


def test_embedded_libpython(daemon):
    process = daemon.spawn(
        workload("embedder"), f"libpython{sysconfig.get_python_version()}.so.1.0"
    )
    wait_for_names(daemon, process, "<module>")
    stacks = record(daemon, process, 0.2)
    assert stacks.share(lambda stack: stack.has("_start", "<module> (<string>:1)")) >= 99, stacks


HOST_OF_LUA = """
import ctypes, sys
sys.stdin.read()
lua = ctypes.CDLL("libluajit-5.1.so.2")
lua.luaL_newstate.restype = ctypes.c_void_p
state = ctypes.c_void_p(lua.luaL_newstate())
lua.luaL_loadstring(state, b"while true do end")
lua.lua_pcall(state, 0, 0, 0)
"""


def test_a_second_runtime_is_said_to_be_unread(daemon):
    process = daemon.spawn(DEBIAN, "-c", HOST_OF_LUA, stdin=subprocess.PIPE)
    wait_until(lambda: cpu_seconds(process.pid) > 0, "it has started")
    assert "warning" not in daemon.command("attach", process.pid).stderr
    process.stdin.close()
    wait_for_names(daemon, process, "<module>")
    let_run(process, 0.2)
    for command in ("attach", process.pid), ("report", "--pid", process.pid):
        said = " ".join(daemon.command(*command).stderr.split())
        assert "its LuaJIT: one runtime is read in a process, here CPython." in said
        assert "jitprof-run" not in said


@pytest.mark.parametrize("python", ["3.11", "3.14"], indirect=True)
def test_container(daemon, python):
    """As pid 1, from a file that only its own mount namespace has."""
    enter = 'mount -t tmpfs tmp /mnt && cp "$1" /mnt/app.py && exec "$0" /mnt/app.py 1'
    daemon.run("unshare", "--pid", "--fork", "--mount", "sh", "-c", enter, python, SPLIT_PY)
    stacks = daemon.folded("--all")
    assert_chain(stacks, "<module>", "run_rounds", "burn_50")
    assert f"spin (/mnt/app.py:{line_of(SPLIT_PY, 'def spin')})" in stacks.names


def assert_refused(daemon, process, reason):
    wait_until(lambda: daemon.status()["events"]["runtimes_refused"], "the build is refused")
    said = daemon.command("attach", process.pid).stderr
    assert f"{REFUSAL}: {reason}" in said
    assert "-X perf" in said
    let_run(process, 0.2)
    stacks = daemon.folded()
    assert not any(map(python_frames, stacks)), stacks
    assert stacks.share(lambda stack: stack.frames[0] == "_start") >= 99


@pytest.mark.parametrize(
    ("claimed", "reason"),
    [(12, "its objects are not laid out"), (13, "it does not publish"), (99, "it is no release")],
)
def test_build_that_is_not_what_it_claims(daemon, claimed, reason):
    image = bytearray(DEBIAN.read_bytes())
    symbols = subprocess.check_output(["nm", "-D", DEBIAN], text=True)
    start = 0x400000  # where the file's first byte is mapped
    minor = int(re.search(r"(\w+) R Py_Version", symbols)[1], 16) - start + 2
    assert image[minor] == 11
    image[minor] = claimed
    impostor = Path(shutil.copy(DEBIAN, daemon.work))
    impostor.write_bytes(image)
    assert_refused(daemon, daemon.spawn(impostor, SPLIT_PY, 600), reason)


def test_free_threaded_build_falls_back(daemon, runtime):
    python = runtime("python3.14t", "python3")
    assert_refused(daemon, daemon.spawn(python, SPLIT_PY, 600), "it is free-threaded")


def test_refused_build_is_named_by_its_dump(daemon, runtime):
    pid = daemon.run(runtime("python3.14t", "python3"), "-X", "perf_jit", SPLIT_PY, 2).pid
    assert_split(daemon.folded("--pid", pid), [f"py::{name}:{SPLIT_PY}" for name in SPLIT])


def test_attach_cycles_leave_the_target_alone(session):
    session.start("--frequency", 0)
    with (session.work / "digests").open("w+") as output:
        process = session.spawn(DEBIAN, SCENES, "digest", stdin=subprocess.PIPE, stdout=output)
        wait_until(lambda: (session.work / "digests").stat().st_size, "there is a first result")
        for _ in range(200):
            session.command("attach", process.pid)
            session.command("ctl", "detach", process.pid)
        process.communicate()
        output.seek(0)
        assert process.returncode == 0
        assert len(set(output)) == 1
    assert frame_of("digest") in session.folded("--pid", process.pid).names


def start_suite(daemon, python, py_spy):
    """NetworkX's tests. It and pytest are installed beside py-spy."""
    environment = {**daemon.environment, "PYTHONPATH": str(py_spy.parents[1])}
    pytest_options = ["-q", "-p", "no:cacheprovider", "--pyargs", *SUITE]
    process = daemon.spawn(python, "-m", "pytest", *pytest_options, env=environment)
    wait_for_names(daemon, process, "pytest_runtest_call", "_run_module_as_main")
    return process


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.15"], indirect=True)
def test_real_test_suite(daemon, python, runtime):
    process = start_suite(daemon, python, runtime("pypi", "py-spy"))
    daemon.command("attach", process.pid)
    goal = cpu_seconds(process.pid) + 2
    wait_until(lambda: process.poll() is not None or cpu_seconds(process.pid) > goal, "it has run")
    stacks = daemon.folded()
    report = daemon.report()
    assert complete_percent(report) >= 99
    assert stacks.share(lambda stack: python_frames(stack)[:1] == ("_run_module_as_main",)) >= 99
    assert stacks.share(lambda stack: UNNAMED in stack.frames) < 2
    if python != DEBIAN:
        assert report["named_frames"] >= 0.995 * report["frames"]


def leaf_shares(weighted_leaves):
    totals = Counter()
    for leaf, weight in weighted_leaves:
        totals[leaf] += weight
    return Counter({leaf: 100 * weight / totals.total() for leaf, weight in totals.items()})


def test_top_functions_agree_with_py_spy(daemon, runtime):
    py_spy = runtime("pypi", "py-spy")
    process = start_suite(daemon, runtime("python3.13", "python3"), py_spy)
    daemon.command("attach", process.pid)
    options = ["--rate", "250", "--function", "--full-filenames", "--format", "raw"]
    output = daemon.work / "py-spy"
    subprocess.run([py_spy, "record", *options, "-o", output, "-p", str(process.pid)], check=False)
    assert process.wait() == 0

    # py-spy's names are not qualified, so a function is its file and first line.
    def place(frame):
        return re.search(r"\((.*?(:\d+)?)(:\d+)?\)$", frame)[1]

    lines = (line.rsplit(" ", 1) for line in output.read_text().splitlines())
    theirs = leaf_shares((place(path.split(";")[-1]), int(n)) for path, n in lines if path)
    paths = ((list(filter(PYTHON_FRAME.fullmatch, s.frames)), s.seconds) for s in daemon.folded())
    ours = leaf_shares((place(frames[-1]), seconds) for frames, seconds in paths if frames)
    for function, _ in ours.most_common(20) + theirs.most_common(20):
        print(f"{ours[function]:5.1f} {theirs[function]:5.1f} {function}")
        # py-spy samples by the wall clock, so other load on the machine skews its shares.
        assert ours[function] == pytest.approx(theirs[function], abs=2 + ours[function] / 5)
    assert all(ours[function] for function, _ in theirs.most_common(20))
    assert len(dict(ours.most_common(20)).keys() & dict(theirs.most_common(20))) >= 12
