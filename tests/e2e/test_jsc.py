"""JavaScriptCore, as jsc and in Bun: read from outside, and through its jitdump."""

import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from answers import assert_split, complete_percent, row_named
from conftest import checked_session, required
from harness import WORKLOAD_SOURCES, let_run, program, wait_until

SCENES = WORKLOAD_SOURCES / "jsc.js"
BURNS = ("burn50", "burn30", "burn20")
TOP_LEVEL = f"(top level) ({SCENES}:1:1)"
STUB = "(thunk or inline cache)"
UNNAMED = re.compile(r"\[(generated code|unread|ambiguous)")
DUMP = {"JSC_useJITDump": "1"}
TIERS = {
    "LLInt": ("interpreted", {"JSC_useJIT": "0"}),
    "Baseline": ("baseline", {"JSC_useDFGJIT": "0"}),
    "DFG": ("optimized", {"JSC_useFTLJIT": "0"}),
    "FTL": ("optimized", {}),
}


def frame(name):
    """The engine puts a function at its parenthesis."""
    lines = enumerate(SCENES.read_text().splitlines(), start=1)
    number, line = next(pair for pair in lines if pair[1].startswith(f"function {name}("))
    return f"{name} ({SCENES}:{number}:{line.index('(') + 1})"


def find_engine(name):
    if name == "bun":
        return harness.runtime("bun", "bun")
    if not shutil.which("jsc"):
        raise harness.MissingError("jsc is missing; tools/test installs it")
    return Path(shutil.which("jsc"))


def command(engine, scene, seconds):
    return [engine, SCENES, *(["--"] if engine.name == "jsc" else []), scene, seconds]


class Stage:
    """An engine, and a daemon that has loaded its binary."""

    def __init__(self, session, engine):
        self.session = session
        self.engine = engine
        session.environment["TMPDIR"] = str(session.work)
        process = self.start("split", 600)
        wait_until(lambda: frame("burn50") in session.folded("--pid", process.pid).names, "names")
        process.kill()

    def start(self, scene, seconds, **variables):
        environment = {**self.session.environment, **variables}
        return self.session.spawn(*command(self.engine, scene, seconds), env=environment)

    def play(self, scene, seconds, **variables):
        """Returns the selector for that much CPU time of a scene."""
        process = self.start(scene, 600, **variables)
        let_run(process, seconds)
        self.session.report("--pid", process.pid)
        process.kill()
        process.wait()
        return ("--pid", process.pid)


@pytest.fixture(params=["jsc", "bun"], scope="module")
def engine(request):
    return required(find_engine, request.param)


@pytest.fixture(scope="module")
def stage(engine):
    with checked_session(4999) as session:
        yield Stage(session, engine)


def assert_named(stacks):
    unnamed = stacks.where(lambda s: UNNAMED.match(s.frames[-1]))
    assert unnamed.seconds < 0.01 * stacks.seconds, unnamed


def test_attach_needs_no_flags(idle, engine):
    process = idle.spawn(*command(engine, "split", 600))
    let_run(process, 0.3)
    found = idle.command("attach", "-F", 4999, process.pid)
    assert re.search(
        r"JavaScriptCore (2\.\d+\.\d+|in Bun 1\.\d+\.\d+)", found.stdout + found.stderr
    )
    let_run(process, 2)
    stacks = idle.folded("--pid", process.pid)
    report = idle.report("--pid", process.pid)
    process.kill()

    assert_split(stacks, [frame(name) for name in BURNS])
    assert_named(stacks)
    assert complete_percent(report) >= 99
    chain = (frame("repeat"), frame("round"), frame("burn50"))
    burning = stacks.having(chain[-1])
    assert burning.share(lambda s: s.has(TOP_LEVEL) and s.has_chain(*chain)) > 98, burning
    assert burning.share(lambda s: s.frames[0] == f"[scope: {SCENES}]") > 99, burning


@pytest.mark.parametrize("variant", TIERS)
def test_tier_of_each_frame(stage, variant):
    tier, switches = TIERS[variant]
    selector = stage.play("split", 0.4, **switches)
    row = row_named(stage.session.report(*selector), "burn50")
    assert row["total_tiers"][tier] > 0.7 * row["total_ns"] > 0
    assert variant in stage.session.command("report", *selector, "--tiers").stdout


def test_stacks_pass_through_the_engine(stage):
    stacks = stage.session.folded(*stage.play("engine", 0.4)).having(frame("compare"))
    assert stacks.seconds > 0.1
    assert stacks.share(lambda s: s.has(TOP_LEVEL, frame("repeat"), frame("compare"))) > 99, stacks
    assert stacks.share(lambda s: "truncated" in "".join(s.frames[:2])) < 1, stacks


def test_buns_loader_is_a_builtin(daemon):
    script = daemon.work / "common.js"
    script.write_text('require("node:os"); for (;;) Math.random();')
    process = daemon.spawn(required(find_engine, "bun"), script)
    wait_until(lambda: "(builtin)" in daemon.folded("--pid", process.pid).names, "a name")
    process.kill()


def test_the_present_stack(stage):
    process = stage.start("split", 600)
    chain = re.compile(r"burn\d0.*round.*repeat.*\(top level\)", re.DOTALL)
    found = wait_until(
        lambda: chain.search(stage.session.command("ctl", "stack", process.pid).stdout), "it burns"
    )
    process.kill()
    assert SCENES.name in found[0]


def test_inlined_calls(stage):
    chain = [frame(name) for name in ("outer", "middle", "inner", "burn20")]
    selector = stage.play("inlined", 0.5)
    stacks = stage.session.folded(*selector).having(chain[-1])
    assert stacks.share(lambda s: s.has_chain(*chain)) > 98, stacks
    report = stage.session.report(*selector, "--counters")
    assert report["walkers"]["inlined"] > 0.3 * report["samples"]


def test_inlined_instructions(stage):
    selector = stage.play("inlined", 0.7, JSC_alwaysGeneratePCToCodeOriginMap="1")
    stacks = stage.session.folded(*selector)
    assert_split(stacks, [frame("inner"), frame("spin")], (50, 50), points=8)
    spinning = stacks.having(frame("spin"))
    chain = [frame(name) for name in ("outer", "middle", "spin")]
    assert spinning.share(lambda s: s.has_chain(*chain)) > 98, spinning


def test_a_script_that_evaluates_another(stage):
    stacks = stage.session.folded(*stage.play("nested", 0.5))
    scopes = [f"[scope: {name}]" for name in (SCENES, "outside.js", "inside.js")]
    for burn, depth in (("burn50", 2), ("burn30", 3)):
        found = stacks.having(frame(burn))
        right = found.where(lambda s, d=depth: [f for f in s.frames if "[scope" in f] == scopes[:d])
        assert right.seconds > 0.98 * found.seconds > 0, found


def test_kinds_of_code_without_a_dump(stage):
    stacks = stage.session.folded(*stage.play("kinds", 0.4, JSC_useDFGJIT="0"))
    assert_named(stacks.having(TOP_LEVEL))
    for name, caller in (("(regular expression)", "match"), (STUB, "lookUp")):
        assert stacks.having(frame(caller), name).seconds > 0.01, stacks
    matching = stacks.having("(regular expression)")
    assert matching.share(lambda s: s.has(frame("match"))) > 98, matching


def test_kinds_of_code_in_the_dump(stage):
    process = stage.start("kinds", 600, JSC_useDFGJIT="0", **DUMP)

    def tiers():
        rows = stage.session.report("--pid", process.pid).get("rows", [])
        found = {row["name"].split(": ")[0]: list(row["total_tiers"]) for row in rows}
        return {"/[ab]+[cd]/y", "InlineCache"} <= found.keys() and found

    let_run(process, 0.2)
    found = wait_until(tiers, "the dump has been written")
    process.kill()
    assert (found["/[ab]+[cd]/y"], found["InlineCache"]) == (["regexp"], ["stub"])


def test_no_wrong_name_while_code_is_collected(stage):
    stacks = stage.session.folded(*stage.play("churn", 1, JSC_useCodeCache="0"))
    made = {name for name in stacks.names if name.startswith("made")}
    assert made
    for name in made:
        number = int(name[4:10])
        assert name.startswith(f"made{number:06} (made{number:06}.js:{number % 7 + 1}:")
        for stack in stacks.having(name):
            assert {f for f in stack.frames if "[scope: made" in f} <= {f"[scope: {name[:10]}.js]"}


@pytest.mark.parametrize("wrapped", [False, True], ids=["directly", "wrapped"])
def test_run(stage, wrapped):
    session = stage.session
    words = command(stage.engine, "kinds", 0.6)
    if wrapped:
        script = session.work / "wrapper"
        script.write_text(f"#!/bin/sh\n{' '.join(map(str, words))}\necho done\n")
        script.chmod(0o755)
        words = [script]
    before = {*session.work.glob("jit-*")}
    # The DFG would work out the match once and for all.
    environment = {**session.environment, "JSC_useDFGJIT": "0"}
    run = (program("jitprof-run"), "-o", "run", "--")
    process = session.run(*run, *words, env=environment, stdout=subprocess.PIPE)
    assert process.stdout.read() == (b"done\n" if wrapped else b"")
    assert {*session.work.glob("jit-*")} == before

    names = session.folded("run").names
    assert frame("match") in names
    # Bun syncs each record to the disk, so on a busy one it may write only the first few.
    assert ("/[ab]+[cd]/y" if stage.engine.name == "jsc" else "Thunk: CallTrampoline") in names
    pids = {row["pid"] for row in session.report("run", "--by", "process")["rows"]}
    assert not [pid for pid in pids if Path(f"/tmp/jit-{pid}.dump").exists()]


def test_run_leaves_the_dump_off_where_bun_would_abort(daemon, runtime):
    words = command(runtime("bun", "bun"), "split", 0.1)
    environment = {**daemon.environment, "TMPDIR": str(daemon.work / "missing")}
    process = daemon.run(
        program("jitprof-run"), "--", *words, env=environment, stderr=subprocess.PIPE
    )
    assert b"stayed off" in process.stderr.read()


def test_one_owner_from_the_first_sample(session, engine):
    """The dump alone names the samples that come while a new daemon loads the engine."""
    session.start("--frequency", 4999)
    session.environment |= {"TMPDIR": str(session.work), **DUMP}
    process = session.spawn(*command(engine, "split", 600))
    let_run(process, 1.5)
    report = session.report("--pid", process.pid)
    stacks = session.folded("--pid", process.pid)
    process.kill()
    assert [row_named(report, name)["script"] for name in BURNS] == 3 * [str(SCENES)]
    assert_split(stacks, [frame(name) for name in BURNS])


only_bun = pytest.mark.parametrize("engine", ["bun"], indirect=True)


@only_bun
@pytest.mark.parametrize("prelude", ["", "new Error().stack;"], ids=["map-as-text", "map-parsed"])
def test_lines_are_those_of_the_file_that_bun_rewrote(stage, prelude):
    script = stage.session.work / "typed.ts"
    filler = "".join(f"// {i}\nexport const unused{i}: number[] = [{i}];\n" for i in range(500))
    burn = "function   burn(s: number) { for (let i = 0; i < 9999; i++) s ^= i; return s; }"
    loop = "require('bun:jsc').noInline(burn); for (;;) burn(1);"
    script.write_text(f"{filler}{burn}\n{prelude}{loop}\n")
    process = stage.session.spawn(stage.engine, script)

    def burns():
        names = stage.session.folded("--pid", process.pid).names
        return {name for name in names if name.startswith("burn ")}

    found = wait_until(burns, "it has a name")
    process.kill()
    assert found == {f"burn ({script}:1001:16)"}


@only_bun
def test_typescript_compiler(stage, typescript):
    compiler = typescript / "lib/tsc.js"
    job = ["--noEmit", "--lib", "esnext,dom", typescript / "lib/typescript.d.ts"]
    stage.session.command("ctl", "set", "frequency", 999)
    selector = ("--pid", stage.session.run(stage.engine, compiler, *job).pid)
    stage.session.command("ctl", "set", "frequency", 4999)
    report = stage.session.report(*selector)
    assert complete_percent(report) >= 99
    assert_named(stage.session.folded(*selector))

    lines = compiler.read_text().splitlines()
    ours = [row for row in report["rows"] if row.get("script") == str(compiler)]
    named = [row for row in ours if re.fullmatch(r"[\w$]+", row["name"])]
    wrong = [row for row in named if row["name"].rstrip("0123456789") not in lines[row["line"] - 1]]
    assert len(named) > 300
    assert len(wrong) < 0.01 * len(named), [(row["name"], row["line"]) for row in wrong]


def test_an_unknown_build_is_refused_and_its_dump_still_works(daemon, runtime):
    odd = daemon.work / "odd"
    bun = runtime("bun", "bun")
    odd.write_bytes(bun.read_bytes().replace(b"UnlinkedFunctionExec", b"UnknownnFunctionExec"))
    odd.chmod(0o755)
    libraries = {"LD_LIBRARY_PATH": str(bun.parent.parent / "lib"), "TMPDIR": str(daemon.work)}
    process = daemon.spawn(
        odd, SCENES, "split", 600, env={**daemon.environment, **libraries, **DUMP}
    )
    wait_until(lambda: daemon.status()["events"].get("runtimes_refused"), "it is refused")
    found = daemon.command("attach", process.pid, stdin=subprocess.DEVNULL)
    assert "cannot be read from outside" in found.stdout + found.stderr

    def has_burns():
        names = daemon.folded("--pid", process.pid).names
        return all(any(re.match(rf"{burn} \(#\w{{6}}\)", n) for n in names) for burn in BURNS)

    wait_until(has_burns, "the dump names its functions")
