"""Dart: its JIT read from outside, its fallback to a perf map, and programs compiled ahead."""

import re
import shutil
from pathlib import Path

import pytest
from answers import UNNAMED, assert_split, complete_percent, line_of, row_named
from conftest import required
from harness import WORKLOAD_SOURCES, wait_until
from splits import dart_compiled
from stacks import Stack, Stacks

SPLIT = WORKLOAD_SOURCES / "split.dart"
SECONDS = 1.5
BURNS = ("burn50", "burn30", "burn20")
REGEXP_ENGINE = ("dart::NativeEntry::BootstrapNativeCallWrapper", "dart::RegExpStatics::Interpret")
SINE = re.compile(r"_*sin(_\w+|f\d+x?)?")
PLACE = re.compile(r" \([^ ]*[:/][^ ]*\)$")


@pytest.fixture
def dart(runtime):
    return runtime("dart", "dart")


def without_places(stacks):
    return Stacks(
        Stack(stack.process, tuple(PLACE.sub("", frame) for frame in stack.frames), stack.seconds)
        for stack in stacks
    )


def assert_chain(stacks, *chain):
    found = stacks.having(chain[-1])
    assert found.seconds, f"no {chain[-1]} in {stacks}"
    assert found.share(lambda stack: stack.has_chain(*chain)) >= 97, found


def assert_whole(stacks):
    assert stacks.share(lambda stack: "[truncated" in stack.frames[0]) <= 1, stacks


def assert_sine_has_its_caller(stacks):
    """It is called from a second frame, which has neither a Code nor a return address."""
    found = stacks.where(lambda stack: any(SINE.fullmatch(frame) for frame in stack.frames))
    assert found.seconds, stacks
    assert found.share(lambda stack: {"main", "Scenes.callC"} <= set(stack.frames)) >= 80, found


def warm(daemon, *command):
    """Until the daemon has loaded the VM, samples in it have no names for Dart."""
    process = daemon.spawn(*command, 600)
    wait_until(
        lambda: "burn50" in without_places(daemon.folded("--pid", process.pid)).names,
        "Dart is read",
    )
    return process


def test_jit_with_no_flag(daemon, dart):
    """In one daemon: an attach to a running program, a whole run, and a real program."""
    running = warm(daemon, dart, SPLIT)
    said = daemon.command("attach", running.pid)
    assert "Dart 3.12" in said.stdout + said.stderr
    running.kill()

    pid = daemon.run(dart, SPLIT, SECONDS).pid
    stacks = without_places(daemon.folded("--pid", pid))
    assert_split(stacks, BURNS)
    assert_whole(stacks)
    assert stacks.having("main").share(lambda stack: stack.frames[-1] == UNNAMED) <= 1, stacks
    assert_chain(stacks, "main", "runRounds", "burn50")
    assert_chain(stacks, "Scenes.callLeaf", "Scenes.mix")
    assert_sine_has_its_caller(stacks)
    assert_chain(stacks, "_RegExp._ExecuteMatch", "stub CallBootstrapNative", *REGEXP_ENGINE)
    assert stacks.having("dart::DartEntry::InvokeFunction", "stub InvokeDartCode", "main").seconds

    report = daemon.report("--pid", pid)
    burn = row_named(report, "burn50")
    pragma = line_of(SPLIT, "int burn50(") - 1
    assert (burn["script"], burn["line"]) == (str(SPLIT), pragma)
    assert burn["tiers"]["optimized"] > 0.9 * burn["self_ns"]
    assert set(row_named(report, "stub InvokeDartCode")["total_tiers"]) == {"stub"}
    assert row_named(report, "dart::IrregexpInterpreter::Match")["total_tiers"].keys() == {"regexp"}
    # The closure is inlined into a function of the core library, where its caller still is.
    assert_chain(stacks, "new _GrowableList.generate", "Scenes.allocate.<anonymous closure>")
    lines = daemon.report("--pid", pid, "--by", "line")["rows"]
    call = max(
        (row for row in lines if row["name"] == "runRounds"), key=lambda row: row["total_ns"]
    )
    assert call["source_line"] == line_of(SPLIT, "sink = burn50(")

    assert_compiler_is_read(daemon, dart)


def assert_compiler_is_read(daemon, dart):
    (daemon.work / "hello.dart").write_text("void main() => print([1, 2].map((n) => '$n'));\n")
    compiler = dart.parent / "snapshots" / "dartdevc.dart.snapshot"
    pid = daemon.run(dart, compiler, "-o", "hello.js", "hello.dart").pid
    stacks = daemon.folded("--pid", pid)
    assert complete_percent(daemon.report("--pid", pid)) >= 98
    assert len({name for name in stacks.names if "package:" in name or ".dart:" in name}) > 100


def test_unoptimized_code_keeps_the_callers_of_its_stubs(daemon, dart):
    """Half of this time is in stubs with no frame. No flag is added, so none leaves a file."""
    wrapper = daemon.work / "wrapper"
    wrapper.write_text(
        f'#!/bin/sh\necho $$\nexec {dart} --optimization-counter-threshold=-1 "$@"\n'
    )
    wrapper.chmod(0o755)
    pid = int(daemon.command("run", "-o", "run.data", "--", wrapper, SPLIT, 1).stdout)
    assert not [*Path("/tmp").glob(f"jit-{pid}[.-]*"), *Path("/tmp").glob(f"perf-{pid}.map")]

    stacks = without_places(daemon.folded("run.data"))
    stubs = stacks.having("runRounds").where(lambda s: s.frames[-1].endswith("InlineCache"))
    assert stubs.share(lambda stack: stack.frames[-2] in BURNS) >= 97, stubs
    assert set(row_named(daemon.report("run.data"), "burn50")["total_tiers"]) == {"baseline"}


def test_another_version_falls_back_to_its_map(daemon, dart):
    """And is not named from the .sym file of another program."""
    odd = daemon.work / "dartvm"
    original = (dart.parent / "dartvm").read_bytes()
    odd.write_bytes(re.sub(rb"\x003\.12(\.\d+ \(stable\))", b"\x003.99\\1", original))
    odd.chmod(0o755)
    shutil.copy(dart.parent / "utils" / "gen_snapshot.sym", daemon.work / "dartvm.sym")

    process = daemon.spawn(odd, "--generate-perf-events-symbols", SPLIT, 600)
    wait_until(lambda: "burn20" in daemon.folded("--pid", process.pid).names, "the map is read")
    process.kill()
    report = daemon.report("--pid", process.pid)
    assert row_named(report, "burn50")["tiers"]["optimized"]
    assert not [row for row in report["rows"] if row["name"].startswith(("dart::", "*"))]
    assert daemon.status()["events"]["runtimes_refused"] == 1


@pytest.mark.parametrize("kind", ["exe", "aot-snapshot"])
def test_compiled_ahead(daemon, kind):
    pid = daemon.run(*required(dart_compiled, daemon.work, kind), SECONDS).pid
    stacks = daemon.folded("--pid", pid)
    assert_split(stacks, BURNS)
    assert_whole(stacks)
    assert UNNAMED not in stacks.names
    assert_chain(stacks, "main", "runRounds", "burn50")
    # It has no frame, although the snapshot's own CFI says that it has.
    assert_chain(stacks, "main", "Scenes.callLeaf", "Scenes.callLeaf", "Scenes.mix")
    assert_sine_has_its_caller(stacks)
    report = daemon.report("--pid", pid)
    assert set(row_named(report, "burn50")["tiers"]) == {"optimized"}
    assert set(row_named(report, "stub InvokeDartCode")["total_tiers"]) == {"stub"}
