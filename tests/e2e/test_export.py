"""--format pprof and speedscope, against `go tool pprof`, speedscope's schema and other formats."""

import gzip
import json
import re
import subprocess
from collections import Counter

import harness
import jsonschema
import pprof
import pytest
from conftest import required
from fakejit import FakeJit, Socket
from harness import WORKLOAD_SOURCES, program, strings, workload

ODD_NAME = b'a"\\;\n\xff</script>\x1b[0m'
ODD_SHOWN = 'a"\\;\\x0a\ufffd</script>\\x1b[0m'
MEASURES = {
    "cpu": ((), "cpu_ns", "ns"),
    "off-cpu": (("--off-cpu",), "blocked_ns", "ns"),
    "alloc": (("--alloc",), "allocated_bytes", "B"),
}


@pytest.fixture(scope="module")
def recorded():
    with required(harness.Session) as session:
        required(pprof.find_go)
        session.start("--frequency", 999)
        inlined = session.work / "inlined"
        subprocess.run(
            strings(["gcc", "-O2", "-g", "-o", inlined, WORKLOAD_SOURCES / "inlined.c"]), check=True
        )
        session.run(inlined, 0.3)
        session.run(workload("scoped"), "split", 0.3)
        jit = FakeJit(session)
        address = jit.emit()
        Socket(jit).load(address, ODD_NAME)
        jit.call(0.1, address)
        jit.end()
        run = program("jitprof-run")
        session.run(run, "--alloc", "--", workload("allocs"), "api", 200)
        session.run(run, "--off-cpu", "--", "sleep", 0.3)
        session.command("ctl", "dump", "--all", "-o", "all")
        assert session.stop() == 0
        yield session


def export(session, name, *options):
    session.command("report", "all", "-o", name, *options)
    return session.work / name


def speedscope(session, *options):
    modules = required(harness.from_environment, "JITPROF_RUNTIMES") / "speedscope/node_modules"
    schema = json.loads((modules / "speedscope/dist/release/file-format-schema.json").read_text())
    file = json.loads(export(session, "out.speedscope.json", *options).read_text())
    jsonschema.validate(file, schema)
    return file


def self_weights(file):
    weights = Counter()
    for thread in file["profiles"]:
        assert thread["endValue"] == sum(thread["weights"])
        for stack, weight in zip(thread["samples"], thread["weights"], strict=True):
            weights[file["shared"]["frames"][stack[-1]]["name"]] += weight
    return weights


@pytest.mark.parametrize("measure", MEASURES)
def test_totals_agree_across_formats(recorded, measure):
    options, key, unit = MEASURES[measure]
    report = json.loads(export(recorded, "out.json", "--tree", *options).read_text())
    total = report[key]
    assert total > 1e8

    own = Counter()
    for node in report["nodes"]:
        own[report["entries"][node["entry"]]["name"]] += node[f"self_{key.split('_')[1]}"]
    assert self_weights(speedscope(recorded, *options)) == +own

    path = export(recorded, "out.pb.gz", *options)
    by_pprof = Counter()
    for name, (weight, _) in pprof.top(path, unit).items():
        by_pprof[re.sub(r" \((partial-)?inline\)$", "", name)] += weight
    assert +by_pprof == +own
    counts = pprof.top(path, "count", "-sample_index=samples")
    assert sum(count for count, _ in counts.values()) == report["samples"]

    lines = export(recorded, "out.folded", *options).read_text().splitlines()
    scale = 1000 if unit == "ns" else 1
    folded = scale * sum(int(line.rsplit(" ", 1)[1]) for line in lines)
    assert folded == pytest.approx(total, abs=len(lines) * (scale // 2))

    text = export(recorded, "out.txt", *options).read_text()
    number, word = re.search(r"([\d.]+)\s(ms|s|MiB) of ", text).groups()
    scale = {"ms": 1e6, "s": 1e9, "MiB": 1 << 20}[word]
    assert float(number) == pytest.approx(total / scale, abs=0.1 if "." in number else 1)
    assert f"{report['samples']} samples" in text.replace(",", "")


def test_pprof_has_lines_and_inlining(recorded):
    def line(name, mark):
        lines = (WORKLOAD_SOURCES / name).read_text().splitlines()
        number = next(i for i, text in enumerate(lines, 1) if f"/* {mark} */" in text)
        return f"{WORKLOAD_SOURCES / name}:{number}"

    rows = pprof.top(export(recorded, "out.pprof", "--comm", "inlined"), "ms", "-lines")

    assert rows[f"mix {line('inlined.h', 'HOT')} (inline)"][0] > 200
    assert rows[f"stir {line('inlined.c', 'CALLS MIX')} (partial-inline)"][1] > 200
    assert rows[f"host {line('inlined.c', 'CALLS STIR')}"][1] == pytest.approx(150, abs=50)


def test_pprof_has_labels(recorded):
    path = export(recorded, "out.pprof")

    for tag, selection in (
        ("tenant=^b$", ("--label", "tenant=b")),
        ("process=^inlined$", ("--comm", "inlined")),
    ):
        rows = pprof.top(path, "ns", f"-tagfocus={tag}")
        assert (
            sum(own for own, _ in rows.values()) == recorded.report("all", *selection)["cpu_ns"] > 0
        )
    tags = set(re.findall(r"^ *(\S+): Total", pprof.go_tool("-tags", path), re.MULTILINE))
    assert tags == {"host", "process", "pid", "thread", "tid", "cgroup", "tier", "tenant", "route"}


def test_pprof_has_no_address(recorded):
    path = export(recorded, "out.pprof", "--off-cpu")
    profile = pprof.fields(gzip.decompress(path.read_bytes()))

    assert b"do_syscall_64" in profile[6]
    assert {number for place in profile[4] for number in pprof.fields(place)} == {1, 2, 4}
    assert not any({2, 3, 4} & set(pprof.fields(mapping)) for mapping in profile[3])


def test_names_stay_text(recorded):
    options = ("--comm", "fakejit")

    assert ODD_SHOWN in pprof.top(export(recorded, "out.pprof", *options), "ns")
    assert ODD_SHOWN in self_weights(speedscope(recorded, *options))


def test_speedscope_keeps_the_order_of_time(recorded):
    file = speedscope(recorded, "--comm", "inlined")
    [thread] = file["profiles"]
    stacks = [{file["shared"]["frames"][i]["name"] for i in stack} for stack in thread["samples"]]
    in_host = ["host" in stack for stack in stacks if "mix" in stack]

    assert thread["name"].startswith("inlined (pid ")
    assert in_host == sorted(in_host, reverse=True)
    assert set(in_host) == {True, False}


def test_nothing_selected_and_wrong_usage(recorded):
    assert speedscope(recorded, "--comm", "absent")["profiles"] == []
    assert "samples/count" in pprof.go_tool("-raw", export(recorded, "a.pprof", "--comm", "absent"))
    for view in (("--by", "line"), ("--depth", 3), ("--heap",)):
        assert (
            recorded.command("report", "all", "-o", "b.pprof", *view, check=False).returncode == 2
        )
