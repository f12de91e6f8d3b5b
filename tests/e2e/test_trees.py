"""Categories, engine frames and folding, on real runtimes."""

import json
import re
import subprocess

import harness
import pytest
from conftest import module_session, required
from harness import WORKLOAD_SOURCES

KINDS = WORKLOAD_SOURCES / "categories.js"
JDK = harness.DEBIAN_JDK
MANAGED = {"interpreted", "baseline", "optimized", "regexp", "jit"}


shared = module_session(999)


@pytest.fixture(scope="module")
def node24():
    return required(harness.runtime, "node24", "node")


@pytest.fixture(scope="module")
def pids(shared, node24):
    kinds = ("application", "compiler", "library", "kernel")
    return {kind: shared.run(node24, KINDS, kind, 0.7).pid for kind in kinds}


def shares(session, *selection):
    report = session.report(*selection)
    assert sum(report["categories"].values()) == report["cpu_ns"]
    return {name: 100 * ns / report["cpu_ns"] for name, ns in report["categories"].items()}


def text(session, *arguments):
    return session.command("report", *arguments).stdout


@pytest.mark.parametrize("kind", ["application", "compiler", "library", "kernel"])
def test_work_of_one_kind_has_that_category(shared, pids, kind):
    assert shares(shared, "--pid", pids[kind], "--focus", f"^{kind}$")[kind] > 80


def test_the_collectors_share_is_what_v8s_own_profiler_finds(shared, node24):
    flags = ("--single-threaded", "--cpu-prof", "--cpu-prof-name=v8.json")
    pid = shared.run(node24, *flags, KINDS, "collector", 1.5).pid
    nodes = json.loads((shared.work / "v8.json").read_text())["nodes"]
    hits = [(node["callFrame"]["functionName"], node["hitCount"]) for node in nodes]
    collector = sum(count for name, count in hits if name == "(garbage collector)")
    expected = 100 * collector / sum(count for _, count in hits)

    found = shares(shared, "--pid", pid, "--focus", r"^node::NodeMainInstance::Run$")
    print(expected, found)
    assert expected > 30
    assert found["collector"] == pytest.approx(expected, abs=12)


def test_the_jvms_shares_are_its_threads_cpu_times(shared):
    subprocess.run(
        [f"{JDK}/bin/javac", "-d", shared.work, WORKLOAD_SOURCES / "java/Churn.java"], check=True
    )
    flags = ("-XX:+UseG1GC", "-XX:-UseDynamicNumberOfCompilerThreads")
    java = shared.run(f"{JDK}/bin/java", *flags, "Churn", stdout=subprocess.PIPE, text=True)
    threads = [line.split(" ", 1) for line in java.stdout]

    def share_of(*prefixes):
        named = sum(int(ns) for ns, name in threads if name.startswith(prefixes))
        return 100 * named / sum(int(ns) for ns, _ in threads)

    found = shares(shared, "--pid", java.pid)
    print(share_of("GC ", "G1 "), share_of("C1 ", "C2 "), found)
    assert min(share_of("GC ", "G1 "), share_of("C1 ", "C2 ")) > 5
    assert found["collector"] == pytest.approx(share_of("GC ", "G1 "), abs=5)
    assert found["compiler"] == pytest.approx(share_of("C1 ", "C2 "), abs=5)
    tree = text(shared, "--pid", java.pid, "--tree")
    assert "C2Compiler::compile_method ▸" in tree
    assert "Churn.main" in tree
    assert "PhaseChaitin" not in tree


def test_cpythons_collector(shared, runtime):
    script = "import gc\nlive = [[i] for i in range(300000)]\nfor _ in range(25): gc.collect()"
    pid = shared.run(runtime("python3.13", "python3"), "-c", script).pid
    assert shares(shared, "--pid", pid)["collector"] > 50


def test_engine_time_goes_to_the_function_that_caused_it(shared, pids):
    selection = ("--pid", pids["kernel"], "--focus", "^kernel$")
    whole = shared.folded(*selection)
    none = shared.report(*selection, "--native", "none")
    one = shared.folded(*selection, "--native", "one")

    assert all(set(row["total_tiers"]) <= MANAGED for row in none["rows"])
    assert none["rows"][0]["name"] == "readSync"
    assert none["rows"][0]["self_ns"] / 1e9 > 0.8 * whole.seconds
    assert one.seconds == pytest.approx(whole.seconds, abs=1e-3)
    assert one.share(lambda s: "fs::Read" in s.frames[-1] and "readSync" in s.frames[-2]) > 80
    assert whole.share(lambda stack: stack.has("_start", "do_syscall_64")) > 80


def test_v8s_parser_is_one_node(shared, pids):
    tree = ("--pid", pids["compiler"], "--tree", "--native", "all")
    assert "parsing::ParseProgram ▸" in text(shared, *tree)
    assert "ParsePrimaryExpression" not in text(shared, *tree)
    assert "ParsePrimaryExpression" in text(shared, *tree, "--no-collapse")


def test_recursion_folds_and_is_nothing_wrong(shared, pids):
    selection = ("--pid", pids["application"])
    assert re.findall(r"fibonacci ?↻?", text(shared, *selection, "--tree")) == ["fibonacci ↻"]
    assert "Nothing wrong" in text(shared, *selection, "--tiers")


def test_hot_code_that_v8_may_not_compile_stays_in_a_low_tier(shared, node24):
    pid = shared.run(node24, "--jitless", KINDS, "application", 0.7).pid
    worst = shared.report("--pid", pid, "--tiers")["rows"][0]
    assert (worst["name"], worst["finding"]) == ("fibonacci", "low_tier")
