"""Names of native code, wherever a distribution or a linker has put them."""

import re
import shutil
import signal

import arch
import pytest
from answers import (
    MEMORY_BUDGET,
    SPLIT,
    assert_called_by,
    assert_split,
    assert_time,
    daemon_memory,
    row_named,
)
from commands import tool
from container import Container
from harness import let_run, workload

METHOD = "shapes::Circle<double>::grow(double)"
ALL_NAMES = ("exported_work", "local_work", METHOD)


@pytest.fixture
def stripped(session):
    """`symbols` with only its dynamic symbols. The others are in symbols.debug, out of reach."""
    binary = session.work / "symbols"
    tool("objcopy", "--only-keep-debug", workload("symbols"), session.root / "symbols.debug")
    tool("objcopy", "--strip-all", workload("symbols"), binary)
    return binary


def profile(daemon, *command):
    daemon.run(*command, 0.6)
    return daemon.folded("--comm", "symbols")


def assert_thirds(stacks, names):
    for name in names:
        assert_time(stacks.where(lambda stack, name=name: stack.has_chain("main", name)), 0.2)


def test_symtab_and_demangling(daemon):
    assert_thirds(profile(daemon, workload("symbols")), ALL_NAMES)
    row = row_named(daemon.report("--all"), METHOD.removesuffix("(double)"))
    assert (row["full_name"], row["module"]) == (METHOD, str(workload("symbols").resolve()))


def test_dynsym_only_gives_unknown_and_never_a_neighbour(daemon, stripped):
    stacks = profile(daemon, stripped)
    assert_thirds(stacks, ("exported_work", "[unknown in symbols]", METHOD))
    assert daemon.report("--all", "--counters")["unnamed"]["no_symbol"] > 0


def test_stripped_binary_has_no_names_but_complete_stacks(daemon):
    tool("objcopy", "--strip-all", workload("split"), daemon.work / "split")
    pid = daemon.run(daemon.work / "split", 0.5).pid
    report = daemon.report("--pid", pid)
    own = [row for row in report["rows"] if row["module"] == str(daemon.work / "split")]
    assert {row["kind"] for row in own if "@plt" not in row["name"]} == {"unnamed"}
    assert report["complete_samples"] >= 0.99 * report["samples"]


@pytest.mark.parametrize("directory", [".", ".debug"])
def test_debuglink(daemon, stripped, directory):
    (daemon.work / directory).mkdir(exist_ok=True)
    debug = shutil.copy(daemon.root / "symbols.debug", daemon.work / directory)
    tool("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    assert_thirds(profile(daemon, stripped), ALL_NAMES)


def test_debuglink_to_another_build_is_not_used(daemon, stripped):
    tool("objcopy", f"--add-gnu-debuglink={daemon.root / 'symbols.debug'}", stripped)
    tool("objcopy", "--only-keep-debug", workload("split"), daemon.work / "symbols.debug")
    assert_thirds(profile(daemon, stripped), ("exported_work", "[unknown in symbols]", METHOD))


@pytest.mark.parametrize("kind", ["chroot", "pivot_root"])
def test_build_id_debug_file_in_a_container(daemon, stripped, kind):
    build_id = re.search(r"Build ID: (\w+)", tool("readelf", "-n", stripped))[1]
    container = Container(daemon, stripped, kind)
    debug = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    container.add(daemon.root / "symbols.debug", debug)
    stacks = profile(daemon, *container.command())
    assert_thirds(stacks, ALL_NAMES)
    assert_called_by(stacks, "main", "local_work")


def test_minidebuginfo(daemon, stripped):
    mini = daemon.root / "mini"
    tool("objcopy", "-S", "--keep-symbol=local_work", daemon.root / "symbols.debug", mini)
    tool("xz", mini)
    tool("objcopy", "--add-section", f".gnu_debugdata={mini}.xz", stripped)
    assert_thirds(profile(daemon, stripped), ALL_NAMES)


@pytest.mark.parametrize("layout", ["pie", "nopie", "static"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_hard_case_linker_and_layout(daemon, linker, layout):
    pid = daemon.run(workload(f"split-{linker}-{layout}"), 0.5, 3).pid
    stacks = daemon.folded("--pid", pid)
    assert_split(stacks, points=6)
    for name in SPLIT:
        assert_called_by(stacks, "main", "descend_a", "descend_b", "descend_c", "run_rounds", name)


@pytest.mark.parametrize("watched", [True, False], ids=["watched", "before-the-daemon"])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_hard_case_binary_gone_while_it_runs(session, fate, watched):
    binary = session.work / "split"
    shutil.copy(workload("split"), binary)
    if watched:
        session.start("--frequency", 999)
    process = session.spawn(binary, 600)
    process.send_signal(signal.SIGSTOP)
    binary.unlink()
    if fate == "replaced":
        shutil.copy(workload("symbols"), binary)
    if not watched:
        session.start("--frequency", 999)
    process.send_signal(signal.SIGCONT)
    let_run(process, 0.6)
    stacks = session.folded("--pid", process.pid)
    for name in SPLIT:
        assert_called_by(stacks, "descend_c", "run_rounds", name)


def test_binary_overwritten_between_runs(daemon):
    binary = daemon.work / "program"
    for source, name in (("split", "burn_50"), ("symbols", "local_work")):
        shutil.copy(workload(source), binary)
        pid = daemon.run(binary, 0.4).pid
        assert_called_by(daemon.folded("--pid", pid), name)


def test_hard_case_binary_with_500_000_functions(daemon):
    source, binary = daemon.work / "crowd.s", daemon.work / "crowd"
    source.write_text(arch.assembly(f"one_of_a_great_crowd_{n}" for n in range(500_000)))
    tool("cc", "-o", binary, source, workload("libcrowd.a"))
    pid = daemon.run(binary, 2).pid
    stacks = daemon.folded("--pid", pid)
    for number in (0, 250_000, 499_999):
        name = f"one_of_a_great_crowd_{number}"
        assert_time(stacks.having(name), 2 / 3)
        assert_called_by(stacks.having(name), "main", name, "work")
    assert daemon_memory(daemon) <= MEMORY_BUDGET
