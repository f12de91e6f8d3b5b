"""Node with no switch: V8's frames are named by reading its heap from outside."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import cpu_prof
import harness
import pytest
from answers import assert_split, complete_percent, line_of, row_named
from conftest import required
from container import Container
from cpu_prof import FUNCTION
from harness import NODE_QUIET, WORKLOAD_SOURCES, let_run, wait_until
from node_stage import SCENES, SPLIT_JS, TIERS, Stage, frame
from odd_node import SYSTEM_NODE, odd_node

DEOPT_JS = WORKLOAD_SOURCES / "deopt.js"
BURNS = ("burn50", "burn30", "burn20")


@pytest.fixture(scope="module", params=["18", "20", "22", "24", "26"], ids="node-{}".format)
def stage(request):
    with required(Stage) as stage:
        stage.load(required(harness.runtime, f"node{request.param}", "node"))
        yield stage
        stage.check()


def time_by_line(session, selector, name, key="total_ns"):
    """The percent of a function's time on each line."""
    rows = session.report(*selector, "--by", "line")["rows"]
    times = {row["source_line"]: row[key] for row in rows if row["name"] == name}
    return Counter({line: 100 * time / sum(times.values()) for line, time in times.items()})


def assert_split_of_burns(stage):
    stacks = stage.folded(*stage.play(SPLIT_JS, 0.8))
    burns = [frame(name, SPLIT_JS) for name in BURNS]
    assert_split(stacks, burns)
    callers = (f"(top level) ({SPLIT_JS}:1:1)", frame("runRounds", SPLIT_JS))
    burning = stacks.having(burns[0])
    assert burning.share(lambda s: s.frames[0] == "_start" and s.has_chain(*callers, burns[0])) > 98


def test_split_in_libnode(stage):
    assert stage.has_libnode
    assert_split_of_burns(stage)


def test_split_among_inlined_callers(stage):
    chain = [frame(name) for name in ("parts", "part50", "spin", "mix")]
    for variant in stage.optimizers:
        # A round is far shorter than a period, so it takes 10,000 samples to tell two points.
        with stage.sampling_at(9973):
            selector = stage.play(SCENES, "inlined", 1.05, variant=variant)
        stacks = stage.folded(*selector)
        assert_split(stacks, [frame(name) for name in ("part50", "part30", "part20")])
        assert stacks.having(chain[1], chain[-1]).share(lambda s: s.has_chain(*chain)) > 98
        assert stacks.having(*chain).seconds > 0.1

        counts = stage.report(*selector, "--counters")
        assert counts["walkers"]["inlined"] > counts["samples"]
        for name in ("part50", "spin", "mix"):
            assert time_by_line(stage, selector, name)[line_of(SCENES, f"// {name}")] > 90


def test_lines_in_each_tier(stage):
    for variant in ("Ignition", "Sparkplug", *stage.optimizers):
        selector = stage.play(SCENES, "lines", 0.25, variant=variant)
        row = row_named(stage.report(*selector), "twoLoops")
        assert row["total_tiers"][TIERS[variant][0]] > 0.7 * row["total_ns"] > 0.08e9, variant
        lines = time_by_line(stage, selector, "twoLoops")
        found = lines[line_of(SCENES, "// long loop")], lines[line_of(SCENES, "// short loop")]
        assert found == pytest.approx((75, 25), abs=10), (variant, lines)
        assert sum(found) > 95, (variant, lines)


def test_a_frame_that_is_deoptimized_keeps_its_inlined_calls(stage):
    for variant in stage.optimizers:
        selector = stage.play("--allow-natives-syntax", SCENES, "deoptimized", 0.2, variant=variant)
        row = row_named(stage.report(*selector), "inlinedMiddle")
        assert row["total_tiers"]["optimized"] > 0.1e9
        for name in ("optimizedOuter", "inlinedMiddle"):
            assert time_by_line(stage, selector, name)[line_of(SCENES, f"// {name}")] > 95


@pytest.mark.parametrize("moves", [[], ["--compact-on-every-full-gc"]], ids=["dies", "moves"])
def test_no_wrong_name_under_collection_and_deoptimization(stage, moves):
    """The daemon is held up, so that much has changed by the time that it reads."""
    switches = ("--expose-gc", "--no-compilation-cache", *moves)
    process = stage.spawn(stage.node, *switches, SCENES, "churn", 600)
    for _ in range(3):
        let_run(process, 0.1)
        stage.signal(signal.SIGSTOP)
        try:
            let_run(process, 0.12)
        finally:
            stage.signal(signal.SIGCONT)
    stacks = stage.folded("--pid", process.pid)
    process.kill()
    seen = set()
    for stack in stacks:
        caller = None
        for name, script, line, _ in (m.groups() for m in map(FUNCTION.match, stack.frames) if m):
            caller = int(name[-1]) if name.startswith("caller") else caller
            if not script.startswith("/generated/"):
                assert not re.fullmatch(r"(outer|inner)\d+", name), stack
            elif caller is not None:
                n = int(Path(script).stem)
                assert (name, int(line) - n % 50) in {(f"outer{n}", 1), (f"inner{n}", 2)}, stack
                assert n % 3 == caller, stack
                seen.add(n)
    assert len(seen) >= 5


def remarks_of(row):
    return {remark["kind"]: remark for remark in row["remarks"]}


def test_a_deoptimization_loop_tops_the_tiers(stage):
    """On a busy machine, a compiler on another thread would miss most of the rounds."""
    selector = stage.play("--no-concurrent-recompilation", DEOPT_JS, 0.4)
    rows = stage.report(*selector, "--tiers")["rows"]
    assert (rows[0]["name"], rows[0]["finding"]) == ("unstable", "deoptimization_loop"), rows[:3]
    # Each of 33 rounds ends one version, or two where Maglev made one first. The count is a lower
    # bound, most of all on Node 18, where a version that ends unread is lost.
    assert 5 <= remarks_of(rows[0])["deoptimized"]["count"] <= 70, rows[0]
    for name in ("steadyProduct", "steadyShift"):
        steady = row_named({"rows": rows}, name)
        assert steady["finding"] == "none", steady
        assert steady["deoptimizations"] < 3, steady


def test_why_code_is_not_optimized(stage):
    switches = ("--allow-natives-syntax", "--concurrent-recompilation-delay=300")
    selector = stage.play(*switches, SCENES, "unoptimized", 0.2, variant="TurboFan")
    report = stage.report(*selector, "--tiers")
    spin, huge, waits = (remarks_of(row_named(report, n)) for n in ("spin", "huge", "twoLoops"))
    assert spin["not_optimizable"]["reason"] == "Optimization is always disabled"
    assert re.search("too big|60 KiB", huge["not_optimizable"]["reason"])
    assert "waiting" in waits
    assert "waiting" not in spin
    assert "not_optimizable" not in waits


def test_a_loop_that_is_entered_by_osr(stage):
    loop = "for (let i = 0; i % 1e5 || process.cpuUsage().user < 2e5; i++);"
    script = f"(function once() {{ {loop} }})()"
    selector = stage.play("--no-concurrent-recompilation", "-e", script)
    row = row_named(stage.report(*selector, "--tiers"), "once")
    assert row["osr_ns"] == row["tiers"]["optimized"] > 0


def assert_1500_frames(stage):
    with stage.sampling_at(499):
        stacks = stage.folded(*stage.play(SCENES, "deep", 0.15)).having(frame("twoLoops"))
    assert stacks.share(lambda s: sum(f.startswith("descend ") for f in s.frames) == 1501) > 90


def test_regular_expressions(stage):
    """V8 has an escaped copy of the second, and with this switch does not look any of them up."""
    report = stage.report(*stage.play("--no-compilation-cache", SCENES, "regexps", 0.3))
    for name in ("/(?:a|b)*c/gi", "/(?:a|b|/)+é/"):
        assert row_named(report, name)["tiers"]["regexp"] > 0.015e9
    assert row_named(report, "regexps")["total_ns"] > 0.2e9


def assert_a_builtin_between_two_functions(stage):
    def is_sorting(stack):
        names = iter(name.split(" (")[0] for name in stack.frames)
        return all(name in names for name in ("builtins", "Builtins_ArrayPrototypeSort", "compare"))

    selector = stage.play(SCENES, "builtins", 0.2)
    assert stage.folded(*selector).having(frame("spin")).share(is_sorting) > 95
    return selector


def test_a_builtin_between_two_functions(stage):
    assert_a_builtin_between_two_functions(stage)


def test_workers_and_eval(stage):
    """Their isolates give the same ids to different functions."""
    selector = stage.play(SCENES, "workers", 0.4)
    threads = {}
    for stack in stage.folded(*selector).having(frame("twoLoops")):
        names = tuple(re.findall(r"\b(left|rite)(?:Thread|Work)\b", " ".join(stack.frames)))
        threads[names] = threads.get(names, 0) + stack.seconds
    assert min(threads["left", "left"], threads["rite", "rite"]) > 0.04, threads
    assert not {("left", "rite"), ("rite", "left")} & set(threads)
    assert complete_percent(stage.report(*selector)) >= 99


def functions_in_perf_map(pid):
    """As (name, script, line, column), from what V8 itself wrote."""
    text = Path(f"/tmp/perf-{pid}.map").read_text(errors="replace")
    found = re.findall(r"^\w+ \w+ \w+:(?:o?[~^+*]'?)?(.*) (\S*?):(\d+)(?::(\d+))?$", text, re.M)
    return {(name, script, int(line), int(column or 0)) for name, script, line, column in found}


def functions_in_report(report):
    rows = [row for row in report["rows"] if row.get("script")]
    nameless = {"(top level)": "", "(anonymous)": ""}
    return {(nameless.get(r["name"], r["name"]), r["script"], r["line"], r["column"]) for r in rows}


def test_names_are_v8s_own(stage):
    """A module with Windows line ends. A perf map alone would name no interpreted frame."""
    locals_ = ", ".join(f"v{i} = {i}" for i in range(100))
    lines = [
        "const burn = () => { for (const end = process.cpuUsage().user + 1e4;",
        "  process.cpuUsage().user < end; ); }; /* \u2028 🙂 */ export const shelf = { a: {} };",
        "for (let i = 0; i < 8; i++) burn();",
        "class Box { field = burn(); static { burn(); } get size() { burn(); }",
        "  #hidden() { burn(); } constructor() { this.#hidden(); } }",
        "shelf.a.inferred = function () { burn(); };",
        f"function crowded() {{ let {locals_}; burn(); return () => eval('v1'); }}",
        "function größe() { burn(); } function 名前() { burn(); }",
        "function* generator() { yield; burn(); } async function waits() { await 0; burn(); }",
        "new Box().size; shelf.a.inferred(); crowded(); größe(); 名前(); [...generator()];",
        "(() => { burn(); })(); await waits();",
        "for (let i = 0; i < 8; i++) burn();",
    ]
    script = stage.work / "names.mjs"
    script.write_bytes("\r\n".join(lines).encode())
    selector = stage.play("--perf-basic-prof", *NODE_QUIET, script)
    ours = {f for f in functions_in_report(stage.report(*selector)) if f[1] == script.as_uri()}
    assert ours <= functions_in_perf_map(selector[1])
    expected = {"Box", "get size", "#hidden", "shelf.a.inferred", "crowded", "größe", "名前"}
    assert {name for name, *_ in ours} >= {*expected, "generator", "waits", "burn", ""}
    assert len(ours) >= 13, ours


def compiler(typescript):
    job = ["--noEmit", "--lib", "esnext,dom", typescript / "lib/typescript.d.ts"]
    return [typescript / "lib/tsc.js", *job]


def test_typescript_compiler(stage, typescript):
    with stage.sampling_at(999):
        counts = stage.report(*stage.play(*compiler(typescript)), "--counters")
    print(counts["frames"], counts["unnamed"])
    assert complete_percent(counts) >= 99, counts["ends"]
    assert counts["named_frames"] >= 0.995 * counts["frames"], counts["unnamed"]


def hurry_v8s_profiler(pid):
    """Its thread sends the signals, and on a busy machine would miss whole phases of the job."""

    def find():
        names = Path(f"/proc/{pid}/task").glob("*/comm")
        return [int(name.parent.name) for name in names if "ProfEvntProc" in name.read_text()]

    os.setpriority(os.PRIO_PROCESS, wait_until(find, "V8's profiler runs")[0], -20)


def test_the_top_20_agree_with_v8s_profiler(runtime, typescript):
    """With one thread, since V8's profiler also counts time spent waiting for its others."""
    oracle = ["--cpu-prof", "--cpu-prof-interval=400", "--cpu-prof-name=tsc.cpuprofile"]
    with required(Stage) as stage:
        stage.load(runtime("node22", "node"))
        switches = (*oracle, "--single-threaded", "--perf-basic-prof", *NODE_QUIET)
        with stage.sampling_at(2499):
            process = stage.spawn(stage.node, *switches, *compiler(typescript))
            hurry_v8s_profiler(process.pid)
            assert process.wait() == 0
        named = functions_in_report(stage.report("--pid", process.pid))
        named = {function for function in named if function[1].endswith("tsc.js")}
        assert len(named) > 300
        assert named <= functions_in_perf_map(process.pid)
        theirs = cpu_prof.by_cpu_profile((stage.work / "tsc.cpuprofile").read_text(), "tsc.js")
        ours = cpu_prof.by_stacks(stage.folded("--pid", process.pid), "tsc.js", 2499)

    assert min(ours.total(), theirs.total()) > 2000
    assert not cpu_prof.disagreements(ours, theirs)
    # Ranks 15 to 30 lie within a quarter of a point, so which of those make the 20 is chance.
    assert cpu_prof.top(theirs, 3) <= cpu_prof.top(ours, 8)
    assert cpu_prof.top(ours, 3) <= cpu_prof.top(theirs, 8)


def test_node_as_one_binary():
    """As Node's own releases are."""
    with required(Stage) as stage:
        stage.load(SYSTEM_NODE)
        if stage.has_libnode:
            pytest.skip("this machine's own Node uses libnode")
        assert_split_of_burns(stage)
        assert_1500_frames(stage)


def strip_libnode(original, folder):
    """Returns a Node that uses a stripped copy of its library, and that copy."""
    library = next(original.parents[1].glob("lib/libnode.so.*"))
    stripped, node = folder / library.name, folder / "node"
    subprocess.run(["strip", "-o", stripped, library], check=True)
    node.write_text(f'#!/bin/sh\nLD_PRELOAD={stripped} exec {original} "$@"\n')
    node.chmod(0o755)
    return node, stripped


@pytest.mark.parametrize("version", ["24", "26"])
def test_a_libnode_without_the_collectors_symbol_is_read(runtime, version):
    with required(Stage) as stage:
        stage.load(strip_libnode(runtime(f"node{version}", "node"), stage.work)[0])
        assert_split_of_burns(stage)


def test_a_stripped_libnode_that_counts_elsewhere_is_refused(daemon, runtime):
    """Its Heap::MarkCompact increments the neighbouring counter."""
    node, library = strip_libnode(runtime("node24", "node"), daemon.work)
    counting = rb"(?s)(\x20\x02\0\0\x02\0\0\0.{1,300}?\xff\x84\x24)\x38(\x02\0\0)"
    changed, count = re.subn(counting, rb"\1<\2", library.read_bytes())
    assert count == 1
    library.write_bytes(changed)
    process = daemon.spawn(node, SPLIT_JS, 600)
    let_run(process, 0.3)
    assert "not laid out as" in " ".join(daemon.command("attach", process.pid).stderr.split())


def test_the_builtins_of_a_stripped_libnode(runtime):
    """Debian's Node 18 is like this."""
    with required(Stage) as stage:
        node, stripped = strip_libnode(runtime("node18", "node"), stage.work)
        stage.load(node)
        selector = assert_a_builtin_between_two_functions(stage)
        rows = [r for r in stage.report(*selector)["rows"] if r["name"].startswith("Builtins_")]
        assert {row["module"] for row in rows} == {str(stripped)}
        assert len(rows) > 10


def test_in_a_container(daemon, runtime):
    container = Container(daemon, runtime("node20", "node"))
    container.add(SPLIT_JS, "/app/split.js")
    process = daemon.spawn(*container.command("/app/split.js", 600))
    burn = frame("burn50", SPLIT_JS).replace(str(SPLIT_JS), "/app/split.js")
    wait_until(lambda: daemon.folded("--all").having(burn).seconds > 0.1, "it has names")
    assert process.poll() is None
    process.kill()
    process.wait()
    assert daemon.folded("--all").having(burn).seconds > 0.1


def test_an_unknown_layout_is_refused_and_a_jitdump_still_works(daemon):
    odd = odd_node(daemon)
    plain = daemon.spawn(odd, SPLIT_JS, 600)
    let_run(plain, 0.3)
    warning = " ".join(daemon.command("attach", plain.pid).stderr.split())
    assert "cannot be read from outside" in warning
    assert "--perf-prof --interpreted-frames-native-stack" in warning
    assert not any("burn50" in name for name in daemon.folded("--pid", plain.pid).names)
    plain.kill()

    pid = daemon.run(odd, "--perf-prof", *NODE_QUIET, SPLIT_JS, 0.3).pid
    assert row_named(daemon.report("--pid", pid), "burn50")["total_ns"] > 0.08e9


def test_attaching_200_times_leaves_the_target_unharmed(session):
    session.start("--frequency", 0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    alone = subprocess.run([SYSTEM_NODE, SCENES, "steady"], input="", capture_output=True,
                           text=True, check=True)  # fmt: skip
    process = session.spawn(SYSTEM_NODE, SCENES, "steady", **pipes)
    assert process.stdout.readline() == "ready\n"
    for _ in range(200):
        session.command("attach", process.pid)
        let_run(process, 0.002)
        session.command("ctl", "detach", process.pid)
    assert "ready\n" + process.communicate("")[0] == alone.stdout
    assert alone.stdout.startswith("ready\n0 ")
    assert process.returncode == 0
    assert any(name.startswith("inner") for name in session.folded("--all").names)
