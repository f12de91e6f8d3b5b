"""Profiles that earlier releases wrote. Neither a file nor its figures here may ever change.

0.1.0.data is two segments, as a daemon stored them at 199 Hz: the per-minute totals of `split`,
then tinyjit, a Python loop, `graph`, `allocs`, `sleep`, `scoped` and a fake JIT with a late name.
"""

import json
import subprocess

import pytest
from answers import row_named
from conftest import required
from harness import SOURCE_DIR, program

PROFILE = SOURCE_DIR / "tests/fixtures/0.1.0.data"


def read(*arguments, command="report"):
    argv = [required(program, f"jitprof-{command}"), PROFILE, *arguments, "--format", "json"]
    argv += ["--no-debug-info"] if command == "report" else []
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "warning" not in done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("selection", "samples", "unit", "whole", "name", "part"),
    [
        ((), 252, "ns", 1266331500, "named_late", 241206000),
        (("--comm", "split"), 100, "ns", 502512500, "burn_30", 155778875),
        (("--label", "set=once"), 39, "ns", 195979875, "burn_50", 195979875),
        (("--off-cpu",), 2, "ns", 300048869, "hrtimer_nanosleep", 300048869),
        (("--alloc",), 277, "bytes", 105779632, "small_50", 55581312),
    ],
    ids=["late name", "totals", "label", "off-cpu", "alloc"],
)
def test_samples(selection, samples, unit, whole, name, part):
    report = read(*selection)
    assert (report["samples"], report[f"selected_{unit}"]) == (samples, whole)
    assert row_named(report, name)[f"total_{unit}"] == part


def test_scopes():
    assert row_named(read(), "[scope: once]")["total_ns"] == 195979875


def test_tiers_and_remarks():
    report = read("--tiers")
    assert row_named(report, "work")["tiers"] == {"interpreted": 145728625}
    [remark] = row_named(report, "named_late")["remarks"]
    assert (remark["kind"], remark["reason"], remark["count"]) == ("deoptimized", "wrong type", 3)
    assert row_named(report, "scramble")["compilations"] == 2


def test_collections():
    report = read("--gc")
    assert (report["pauses"]["count"], report["pauses"]["total_ns"]) == (12, 32412246)
    assert (report["samples"], report["collection_ns"]) == (11, 28357068)
    major = report["longest"][1]
    assert (major["start_ns"], major["heap_after_bytes"]) == (1799093222548447324, 85184)
    assert [phase["name"] for phase in major["phases"]] == ["mark", "sweep"]


def test_heap():
    report = read("--heap")
    [heap], [pages], [marking] = report["heaps"], report["pages"], report["markings"]
    assert (heap["latest"]["objects"], heap["latest"]["bytes"]) == (2102, 85184)
    assert (pages["pages"], pages["used_bytes"]) == (9, 18688)
    retainers = marking["classes"][0]["retainers"]
    assert [(row["name"], row["objects"]) for row in retainers] == [("Entry", 1000), ("Frame", 50)]


def test_code_and_counters():
    annotation = read("--function", "scramble", "--blocks", command="annotate")
    [counted], [sampled] = annotation["counted"], annotation["functions"]
    loops = {each["tier"]: each["blocks"][0]["count"] for each in counted["versions"]}
    assert loops == {"baseline": 306 * 50 * 1009, "optimized": 1138 * 50 * 1009}
    assert all("inc qword [rcx]" in each["listing"] for each in counted["versions"])
    assert all(listing["instructions"] for listing in sampled["listings"])
