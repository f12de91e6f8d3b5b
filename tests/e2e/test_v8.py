"""Node with no switch: V8's frames are named by reading its heap from outside."""

import json
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from answers import assert_split, complete_percent, row_named
from container import Container
from harness import NODE_QUIET, WORKLOAD_SOURCES, let_run, wait_until
from odd_node import SYSTEM_NODE, odd_node

SCENES = WORKLOAD_SOURCES / "v8.js"
SPLIT_JS = WORKLOAD_SOURCES / "split.js"
BURNS = ("burn50", "burn30", "burn20")
FUNCTION = re.compile(r"(.*) \((.*?):(\d+)(:\d+)?\)$")

TIERS = {
    "Ignition": ("interpreted", "--max-optimized-bytecode-size=0", "--no-maglev", "--no-sparkplug"),
    "Sparkplug": (
        "baseline",
        "--max-optimized-bytecode-size=0",
        "--no-maglev",
        "--always-sparkplug",
    ),
    "Maglev": ("optimized", "--no-turbofan", "--maglev"),
    "TurboFan": ("optimized", "--no-maglev"),
}
VERSIONS = ("18", "20", "22", "24", "26")
BUILT_WITH_MAGLEV = ("24", "26")


def in_tiers(*variants):
    pairs = [
        pytest.param(version, variant, id=f"node-{version}-{variant}")
        for version in VERSIONS
        for variant in variants
        if variant != "Maglev" or version in BUILT_WITH_MAGLEV
    ]
    return pytest.mark.parametrize(("node", "variant"), pairs, indirect=["node"])


both_optimizers = in_tiers("Maglev", "TurboFan")


@pytest.fixture(params=VERSIONS, ids="node-{}".format)
def node(request, runtime):
    return runtime(f"node{request.param}", "node")


def line_of(text, script=SCENES):
    lines = script.read_text().splitlines()
    return next(number for number, line in enumerate(lines, start=1) if text in line)


def frame(name, script=SCENES):
    """V8 puts a function at its parenthesis."""
    number = line_of(f"function {name}(", script)
    column = script.read_text().splitlines()[number - 1].index("(") + 1
    return f"{name} ({script}:{number}:{column})"


def warm(session, node):
    """Until the daemon has loaded a binary, samples in it have no names for JavaScript."""
    process = session.spawn(node, SPLIT_JS, 600)
    burn = frame("burn50", SPLIT_JS)
    wait_until(lambda: burn in session.folded("--pid", process.pid).names, "node is read")
    process.kill()


@pytest.fixture
def play(daemon, node):
    """Runs Node to its end, so every name has outlived its process. Returns the selector."""
    warm(daemon, node)
    return lambda *argv: ("--pid", daemon.run(node, *argv, stdout=subprocess.DEVNULL).pid)


def switches_for(node, variant):
    """Those that keep hot code in that tier."""
    query = "process.config.variables.v8_enable_maglev"
    has_maglev = subprocess.check_output([node, "-p", query]).strip() == b"1"
    return [switch for switch in TIERS[variant][1:] if has_maglev or switch != "--no-maglev"]


def time_by_line(session, selector, name, key="total_ns"):
    """The percent of a function's time on each line."""
    rows = session.report(*selector, "--by", "line")["rows"]
    times = {row["source_line"]: row[key] for row in rows if row["name"] == name}
    return Counter({line: 100 * time / sum(times.values()) for line, time in times.items()})


def test_split(daemon, play):
    selector = play(SPLIT_JS, 3)
    stacks = daemon.folded(*selector)
    burns = [frame(name, SPLIT_JS) for name in BURNS]
    assert_split(stacks, burns)
    callers = (f"(top level) ({SPLIT_JS}:1:1)", frame("runRounds", SPLIT_JS))
    burning = stacks.having(burns[0])
    assert burning.share(lambda s: s.frames[0] == "_start" and s.has_chain(*callers, burns[0])) > 98


@both_optimizers
def test_split_among_inlined_callers(daemon, node, play, variant):
    # A round is far shorter than a sampling period, so it takes 10,000 samples to tell two points.
    daemon.command("ctl", "set", "frequency", 4999)
    selector = play(*switches_for(node, variant), SCENES, "inlined", 2)
    stacks = daemon.folded(*selector)
    assert_split(stacks, [frame(name) for name in ("part50", "part30", "part20")])
    chain = [frame(name) for name in ("parts", "part50", "spin", "mix")]
    assert stacks.having(chain[1], chain[-1]).share(lambda s: s.has_chain(*chain)) > 98
    assert stacks.having(*chain).seconds > 0.5

    report = daemon.report(*selector)
    assert daemon.report(*selector, "--counters")["walkers"]["inlined"] > report["samples"]
    for name in ("part50", "spin", "mix"):
        assert time_by_line(daemon, selector, name)[line_of(f"// {name}")] > 90


@in_tiers(*TIERS)
def test_lines_in_each_tier(daemon, node, play, variant):
    selector = play(*switches_for(node, variant), SCENES, "lines", 0.8)
    row = row_named(daemon.report(*selector), "twoLoops")
    assert row["total_tiers"][TIERS[variant][0]] > 0.7 * row["total_ns"] > 0.3e9
    lines = time_by_line(daemon, selector, "twoLoops")
    found = lines[line_of("// long loop")], lines[line_of("// short loop")]
    assert found == pytest.approx((75, 25), abs=10), lines
    assert sum(found) > 95, lines


@both_optimizers
def test_a_frame_that_is_deoptimized_keeps_its_inlined_calls(daemon, node, play, variant):
    switches = ["--allow-natives-syntax", *switches_for(node, variant)]
    selector = play(*switches, SCENES, "deoptimized", 0.7)
    row = row_named(daemon.report(*selector), "inlinedMiddle")
    assert row["total_tiers"]["optimized"] > 0.4e9
    for name in ("optimizedOuter", "inlinedMiddle"):
        assert time_by_line(daemon, selector, name)[line_of(f"// {name}")] > 95


@pytest.mark.parametrize("moves", [[], ["--compact-on-every-full-gc"]], ids=["dies", "moves"])
def test_no_wrong_name_under_collection_and_deoptimization(daemon, node, moves):
    """The daemon is held up, so that much has changed by the time that it reads."""
    warm(daemon, node)
    process = daemon.spawn(
        node, "--expose-gc", "--no-compilation-cache", *moves, SCENES, "churn", 600
    )
    for _ in range(7):
        let_run(process, 0.1)
        daemon.signal(signal.SIGSTOP)
        let_run(process, 0.2)
        daemon.signal(signal.SIGCONT)
    seen = set()
    for stack in daemon.folded("--pid", process.pid):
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


def test_regular_expressions(daemon, play):
    selector = play(SCENES, "regexps", 1)
    report = daemon.report(*selector)
    for name in ("/(?:a|b)*c/gi", "/(?:a|b)+é/"):
        assert row_named(report, name)["tiers"]["regexp"] > 0.05e9
    assert row_named(report, "regexps")["total_ns"] > 0.7e9


def test_a_builtin_between_two_functions(daemon, play):
    def is_sorting(stack):
        names = iter(name.split(" (")[0] for name in stack.frames)
        return all(name in names for name in ("builtins", "Builtins_ArrayPrototypeSort", "compare"))

    stacks = daemon.folded(*play(SCENES, "builtins", 0.7))
    assert stacks.having(frame("spin")).share(is_sorting) > 95


def test_workers_and_eval(daemon, play):
    """Their isolates give the same ids to different functions."""
    selector = play(SCENES, "workers", 1.5)
    threads = {}
    for stack in daemon.folded(*selector).having(frame("twoLoops")):
        names = tuple(re.findall(r"\b(left|rite)(?:Thread|Work)\b", " ".join(stack.frames)))
        threads[names] = threads.get(names, 0) + stack.seconds
    assert min(threads["left", "left"], threads["rite", "rite"]) > 0.2, threads
    assert not {("left", "rite"), ("rite", "left")} & set(threads)
    assert complete_percent(daemon.report(*selector)) >= 99


def functions_in_perf_map(pid):
    """As (name, script, line, column), from what V8 itself wrote."""
    text = Path(f"/tmp/perf-{pid}.map").read_text(errors="replace")
    found = re.findall(r"^\w+ \w+ \w+:(?:o?[~^+*]'?)?(.*) (\S*?):(\d+)(?::(\d+))?$", text, re.M)
    return {(name, script, int(line), int(column or 0)) for name, script, line, column in found}


def functions_in_report(report):
    rows = [row for row in report["rows"] if row.get("script")]
    nameless = {"(top level)": "", "(anonymous)": ""}
    return {(nameless.get(r["name"], r["name"]), r["script"], r["line"], r["column"]) for r in rows}


def test_names_are_v8s_own(daemon, play):
    """A module with Windows line ends. A perf map alone would name no interpreted frame."""
    locals_ = ", ".join(f"v{i} = {i}" for i in range(100))
    lines = [
        "const burn = () => { for (const end = process.cpuUsage().user + 4e4;",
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
    script = daemon.work / "names.mjs"
    script.write_bytes("\r\n".join(lines).encode())
    selector = play("--perf-basic-prof", *NODE_QUIET, script)
    ours = {f for f in functions_in_report(daemon.report(*selector)) if f[1] == script.as_uri()}
    assert ours <= functions_in_perf_map(selector[1])
    expected = {"Box", "get size", "#hidden", "shelf.a.inferred", "crowded", "größe", "名前"}
    assert {name for name, *_ in ours} >= {*expected, "generator", "waits", "burn", ""}
    assert len(ours) >= 13, ours


def own_time_by_cpu_profile(path, script):
    """Samples by innermost function of `script`, as (name, line)."""
    profile = json.loads(path.read_text())
    owners = {}
    for node in profile["nodes"]:
        call = node["callFrame"]
        if call["url"].endswith(script):
            owners[node["id"]] = call["functionName"], call["lineNumber"] + 1
        owners.update(dict.fromkeys(node.get("children", ()), owners.get(node["id"])))
    return Counter(filter(None, map(owners.get, profile["samples"])))


def own_time_by_stacks(stacks, script):
    """The same, without garbage collection, which V8's profiler charges to no function."""
    times = Counter()
    for stack in stacks.where(lambda s: not any("Heap::CollectGarbage" in f for f in s.frames)):
        found = [m for m in map(FUNCTION.match, stack.frames) if m and m[2].endswith(script)]
        if found:
            name = "" if found[-1][1] in ("(anonymous)", "(top level)") else found[-1][1]
            times[name, int(found[-1][3])] += stack.seconds
    return times


def test_typescript_compiler(daemon, play, typescript):
    job = ["--noEmit", "--lib", "esnext,dom", typescript / "lib/typescript.d.ts"]
    oracle = ["--cpu-prof", "--cpu-prof-name=tsc.cpuprofile", "--perf-basic-prof", *NODE_QUIET]
    plain = daemon.report(*play(typescript / "lib/tsc.js", *job))
    assert complete_percent(plain) >= 99
    assert plain["named_frames"] >= 0.995 * plain["frames"]

    selector = play(*oracle, typescript / "lib/tsc.js", *job)
    ours = {f for f in functions_in_report(daemon.report(*selector)) if f[1].endswith("tsc.js")}
    assert len(ours) > 300
    assert ours <= functions_in_perf_map(selector[1])

    # Most of the top 20 have about ten samples, so their order is chance.
    theirs = own_time_by_cpu_profile(daemon.work / "tsc.cpuprofile", "tsc.js")
    mine = own_time_by_stacks(daemon.folded(*selector), "tsc.js")
    top = {function for function, _ in theirs.most_common(20)}
    assert len(top & {function for function, _ in mine.most_common(80)}) >= 12


def test_in_a_container(daemon, runtime):
    container = Container(daemon, runtime("node20", "node"))
    container.add(SPLIT_JS, "/app/split.js")
    process = daemon.spawn(*container.command("/app/split.js", 600))
    burn = frame("burn50", SPLIT_JS).replace(str(SPLIT_JS), "/app/split.js")
    wait_until(lambda: daemon.folded("--all").having(burn).seconds > 0.2, "it has names")
    assert process.poll() is None
    process.kill()
    process.wait()
    assert daemon.folded("--all").having(burn).seconds > 0.2


def test_an_unknown_layout_is_refused_and_a_jitdump_still_works(daemon):
    odd = odd_node(daemon)
    plain = daemon.spawn(odd, SPLIT_JS, 600)
    let_run(plain, 1)
    warning = " ".join(daemon.command("attach", plain.pid).stderr.split())
    assert "cannot be read from outside" in warning
    assert "--perf-prof --interpreted-frames-native-stack" in warning
    assert not any("burn50" in name for name in daemon.folded("--pid", plain.pid).names)
    plain.kill()

    pid = daemon.run(odd, "--perf-prof", *NODE_QUIET, SPLIT_JS, 1).pid
    assert row_named(daemon.report("--pid", pid), "burn50")["total_ns"] > 0.3e9


def test_attaching_200_times_leaves_the_target_unharmed(session):
    session.start("--frequency", 0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    alone = subprocess.run([SYSTEM_NODE, SCENES, "steady"], input="", capture_output=True,
                           text=True, check=True)  # fmt: skip
    process = session.spawn(SYSTEM_NODE, SCENES, "steady", **pipes)
    assert process.stdout.readline() == "ready\n"
    for _ in range(200):
        session.command("attach", process.pid)
        let_run(process, 0.005)
        session.command("ctl", "detach", process.pid)
    assert "ready\n" + process.communicate("")[0] == alone.stdout
    assert alone.stdout.startswith("ready\n0 ")
    assert process.returncode == 0
    assert any(name.startswith("inner") for name in session.folded("--all").names)
