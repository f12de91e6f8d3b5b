"""jitprof-annotate on real runtimes, native code and code whose every byte is known."""

import functools
import json
import re
import shutil
import subprocess

import formats
import harness
import pytest
from arch import LEAF, OBJDUMP_NAME, spinning_caller
from commands import PIPES, finish
from conftest import required
from fakejit import FakeJit, PerfMap, Socket
from harness import WORKLOAD_SOURCES, program, strings, workload

HOT = WORKLOAD_SOURCES / "hot"
SOURCES = {"v8": "hot.js", "jsc": "hot.js", "dart": "hot.dart", "hotspot": "Hot.java"}
SOURCES["native"] = "hot.c"
RUNTIMES = [name for name in SOURCES if name != "native"]


class Stage(harness.Session):
    """Records each program once, with jitprof-run. All have exited when they are annotated."""

    def command_of(self, name):
        if name in ("v8", "interpreted", "typescript"):
            node = required(harness.runtime, "node20", "node")
            if name == "typescript":
                lib = required(harness.from_environment, "JITPROF_TYPESCRIPT") / "lib"
                return [node, lib / "tsc.js", "--noEmit", WORKLOAD_SOURCES / "mapped.ts"]
            return [node, "hot.js"] if name == "v8" else [node, "--jitless", "hot.js", 150]
        if name == "dart":
            return [required(harness.runtime, "dart", "dart"), "hot.dart"]
        others = {"jsc": ["jsc", "hot.js"], "hotspot": ["java", "Hot.java"]}
        return others.get(name) or [workload("hot-native")]

    def record(self, name, *command):
        if not (self.work / f"{name}.data").exists():
            command = command or self.command_of(name)
            run = (program("jitprof-run"), "-o", f"{name}.data", "--")
            done = finish(self.spawn(*run, *command, **PIPES))
            assert done.returncode == 0, done.stderr
        return f"{name}.data"


@pytest.fixture(scope="module")
def stage():
    with required(Stage) as stage:
        shutil.copytree(HOT, stage.work, dirs_exist_ok=True)
        stage.start("--frequency", 0)
        yield stage
        stage.check()


def annotate(session, *arguments):
    return json.loads(session.command("annotate", *arguments, "--format", "json").stdout)


def listings(session, *arguments):
    return [
        listing
        for function in annotate(session, *arguments)["functions"]
        for listing in function["listings"]
    ]


@functools.cache
def hot_versions(stage, name):
    """One listing of each compiled version that the hottest functions have."""
    found = listings(stage, stage.record(name), "--top", 80)
    return {each["address"]: each for each in found if each["pid"] and each["instructions"]}


def heaviest(session, *arguments):
    return listings(session, *arguments)[0]


def hot_line(name):
    lines = (HOT / name).read_text().splitlines()
    return next((n, line) for n, line in enumerate(lines, 1) if line.endswith("// HOT"))


def objdump_starts(*arguments):
    done = subprocess.run(strings(["objdump", "-zw", *arguments]), capture_output=True, check=True)
    return {int(at, 16) for at in re.findall(rb"^ *([0-9a-f]+):\t", done.stdout, re.MULTILINE)}


@pytest.mark.parametrize("name", [*RUNTIMES, "typescript"])
def test_boundaries_agree_with_objdump(stage, name):
    """objdump cannot tell data from code, so it gets no-ops in place of the data."""
    versions = hot_versions(stage, name)
    assert len(versions) >= (5 if name in ("hotspot", "typescript") else 1)
    code, starts, data = bytearray(), set(), 0
    for listing in versions.values():
        rows = listing["instructions"]
        assert sum(row["self_ns"] for row in rows) == listing["self_ns"]
        assert sum(len(row["bytes"]) for row in rows) == 2 * listing["size"]
        for before, row in zip([None, *rows], rows, strict=False):
            raw = bytes.fromhex(row["bytes"])
            if row.get("data"):
                assert not row["total_ns"]
                assert re.match(r"\.|jmp|ret|call|nop|int3|hlt|ud2", before["text"]), before
                data += len(raw.strip(b"\0"))
            starts.update(range(len(code), len(code) + (len(raw) if row.get("data") else 1)))
            code += b"\x90" * len(raw) if row.get("data") else raw
    assert data < len(code) / 10
    (stage.work / "code").write_bytes(code)
    assert starts == objdump_starts("-D", "-bbinary", f"-m{OBJDUMP_NAME}", stage.work / "code")


@pytest.mark.parametrize("name", ["v8", "dart", "hotspot", "native", "interpreted"])
def test_the_planted_line_is_on_top(stage, name):
    source = SOURCES.get(name, "hot.js")
    listing = heaviest(stage, stage.record(name), *(["--function", "work"] * (name == "hotspot")))
    line = listing["lines"][0]
    assert (line["line"], line["text"]) == hot_line(source)
    assert line["script"].endswith(source)
    assert listing["no_instructions"] == ("interpreted" if name == "interpreted" else None)


@pytest.mark.parametrize("name", SOURCES)
def test_the_time_is_in_the_inner_loop(stage, name):
    listing = heaviest(stage, stage.record(name), "--function", "work", "--blocks")
    blocks = listing["blocks"]
    assert [block["id"] for block in blocks] == list(range(len(blocks)))
    assert sum(block["self_ns"] for block in blocks) == listing["self_ns"]
    assert sum(block["percent"] for block in blocks if block["loop_depth"] >= 2) > 80
    for row in listing["instructions"]:
        if "target_block" in row and not row.get("data"):
            assert row["target_block"] in blocks[row["block"]]["successors"]
            target = int(listing["address"], 16) + blocks[row["target_block"]]["offset"]
            assert int(row["target"], 16) == target


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("typescript", ["Builtins_", "deoptimization exit"]),
        ("hotspot", ["java.", "throw_null_pointer_exception"]),
    ],
)
def test_direct_calls_are_named(stage, name, expected):
    rows = [row for each in hot_versions(stage, name).values() for row in each["instructions"]]
    direct = [row for row in rows if row["text"].startswith("call    0x")]
    assert sum("target_name" in row for row in direct) > 0.95 * len(direct)
    for start in expected:
        assert any(row.get("target_name", "").startswith(start) for row in rows), start


@pytest.mark.parametrize("name", ["v8", "native"])
def test_the_hottest_is_that_of_the_report(stage, name):
    report = stage.command("report", stage.record(name), "--format", "json")
    row = json.loads(report.stdout)["rows"][0]
    [function] = annotate(stage, stage.record(name))["functions"]
    assert function["name"] == row["name"] == "scramble"
    assert len(annotate(stage, stage.record(name), "--top", 2)["functions"]) == 2


def test_inlined_code_is_marked(stage):
    listing = heaviest(stage, stage.record("v8"), "--function", "work")
    row = max(listing["instructions"], key=lambda row: row["self_ns"])
    assert row["inlined"][0]["function"] == "scramble"
    assert row["line"] == hot_line("hot.js")[0]
    call = next(line for line in listing["lines"] if line["inlined_ns"] > listing["self_ns"] / 2)
    assert call["line"] == row["inlined"][0]["call_line"]
    assert "scramble(" in call["text"]
    assert heaviest(stage, "v8.data", "--function", "hot.js:4")["inlined_into"]


def test_javascriptcore_has_no_lines_but_its_samples_show_inlining(stage):
    listing = heaviest(stage, stage.record("jsc"), "--function", "work")
    row = max(listing["instructions"], key=lambda row: row["self_ns"])
    assert row["inlined"][0]["function"] == "scramble"
    assert "No source: its runtime gives no lines" in stage.command("annotate", "jsc.data").stdout


def test_the_jdk_s_other_programs_get_no_switch_for_lines(stage):
    stage.record("jar", "jar", "--version")


def test_text(stage):
    profile = stage.record("native")
    text = stage.command("annotate", profile, "--function", "work", "--blocks").stdout
    assert re.search(r"^ *\d+\.\d% .* 6 +return .*// HOT$", text, re.MULTILINE)
    assert "┊ ; scramble, inlined at hot.c:" in text
    label = re.search(r"(B\d+) +│*╭─*▸ .* loop, depth 2", text)[1]
    assert re.search(rf"╰─+ +j\w+ +{label}$", text, re.MULTILINE)
    assert re.search(r"call +0x\w+ +→ pick$", text, re.MULTILINE)
    assert re.search(r"Block +Address +Bytes +Loops +Successors", text)
    assert "\x1b" not in text


def test_threshold(stage):
    whole = heaviest(stage, stage.record("v8"), "--blocks")
    kept = heaviest(stage, "v8.data", "--blocks", "--threshold", 1)
    for part in ("lines", "instructions", "blocks"):
        over = [row for row in whole[part] if row["percent"] > 1]
        assert over
        assert [row for row in kept[part] if row["percent"] > 1] == over
        assert all(row["total_ns"] > whole["self_ns"] / 100 for row in kept[part])
    text = stage.command("annotate", "v8.data", "--threshold", 1).stdout
    assert not re.search(r"^ +(0\.\d% +)?[0-9a-f]+ .*(mov|add|cmp) ", text, re.MULTILINE)


def test_code_that_was_not_kept_still_has_lines(stage):
    stage.command("ctl", "dump", stage.record("v8"), "-o", "bare.data")
    listing = heaviest(stage, "bare.data", "--blocks")
    assert listing["no_instructions"] == "not_kept"
    assert listing["lines"] == heaviest(stage, "v8.data")["lines"]
    assert "No instructions: its code is not in" in stage.command("annotate", "bare.data").stdout


def test_source_maps(stage):
    build = ["esbuild", "--minify", "--sourcemap", "--outfile=dist/min.js", "--format=iife"]
    subprocess.run([*build, "hot.js"], cwd=stage.work, check=True)
    profile = stage.record("mapped", stage.command_of("v8")[0], "dist/min.js")
    line = heaviest(stage, profile, "--function", "scramble")["lines"][0]
    assert (line["line"], line["text"]) == hot_line("hot.js")
    assert line["script"] == str(stage.work / "hot.js")
    assert heaviest(stage, profile, "--no-source-maps")["lines"][0]["line"] == 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--function", "nothing"], 1, 'a function "nothing"'),
        (["--pid", 1], 1, "no samples"),
        (["--threshold", "many"], 2, "--threshold takes"),
        (["--format", "html"], 2, "text, json"),
        (["--top", 0], 2, "--top"),
        (["--source", "nowhere"], 2, "takes a folder"),
    ],
)
def test_errors(stage, arguments, status, message):
    done = stage.command("annotate", stage.record("v8"), *arguments, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def run_line(jit, script, name=b"made"):
    """Runs code that is all on line 2 of `script`."""
    details = formats.wire_owner(name, bytes(script), 1) + formats.attribute(formats.BYTES, LEAF)
    details += formats.attribute(formats.LINES, formats.rows("<III", [(0, 2, 0)]))
    names, address = Socket(jit), jit.emit()
    names.write(names.encode(address, b"", LEAF, details))
    jit.call(0.05, address)


def source_of(session, jit, *options):
    listing = heaviest(session, "--pid", jit.pid, "--function", "made", *options)
    return listing["sources"][0]["state"], listing["lines"][0]["text"]


def test_only_the_source_that_ran_is_shown(daemon):
    script = daemon.work / "app.x"
    script.write_bytes(b"\xef\xbb\xbfmade\r\n\tsecond\r\n")
    (daemon.work / "other").mkdir()
    (daemon.work / "other/app.x").write_text("made\ncontained\n")
    host = FakeJit(daemon)
    enter = ("unshare", "--mount", "sh", "-c", 'mount --bind other/app.x app.x && exec "$0"')
    guest = FakeJit(daemon, *enter, workload("fakejit"))
    for jit in (host, guest):
        run_line(jit, script)
    assert source_of(daemon, guest) == ("found", "contained")
    host.end()
    guest.end()
    assert source_of(daemon, host) == ("found", "    second")
    assert source_of(daemon, guest) == ("out_of_reach", None)
    assert source_of(daemon, guest, "--source", "other") == ("given", "contained")

    script.write_text("made\nedited\n")
    assert source_of(daemon, host) == ("changed", None)
    script.unlink()
    assert source_of(daemon, host) == ("missing", None)
    assert (
        "No source: the file is not there" in daemon.command("annotate", "--pid", host.pid).stdout
    )


def test_names_and_source_stay_text(daemon):
    script = daemon.work / "a\x1b[31m.x"
    script.write_bytes(b"first\n\x1b]0;title\x07 \xff \0 %s%n" + b"x" * 100_000)
    jit = FakeJit(daemon)
    run_line(jit, script, b"made\x1b[2J\n\xff%s")
    for options in ([], ["--format", "json"]):
        text = daemon.command("annotate", "--pid", jit.pid, "--blocks", *options).stdout
        assert not re.search("[\0-\t\v-\x1f]", text)
        assert "title" in text
        assert len(text) < 10_000


def test_versions_and_their_calls(daemon):
    """One name has two versions, which call a function that only a perf map names."""
    jit = FakeJit(daemon)
    names, leaf = PerfMap(jit), jit.emit()
    names.load(leaf, b"leaf")
    for padding in (0, 3):
        code = spinning_caller(leaf) + b"\x90" * padding
        address = jit.emit(code)
        names.load(address, b"caller", code)
        jit.call(0.05, address)
    found = listings(daemon, "--pid", jit.pid, "--function", "caller")
    assert len(found) == 2
    for listing in found:
        call = max(listing["instructions"], key=lambda row: row["total_ns"] - row["self_ns"])
        assert call["text"].startswith("call")
        assert call["target_name"] == "leaf"


def test_native_code_agrees_with_objdump(stage):
    wanted = [word for name in ("main", "work", "pick") for word in ("--function", name)]
    functions = annotate(stage, stage.record("native"), *wanted, "--blocks")["functions"]
    found = {function["name"]: function["listings"][0] for function in functions}
    for name, listing in found.items():
        starts = {int(listing["address"], 16) + row["offset"] for row in listing["instructions"]}
        assert starts == objdump_starts(f"--disassemble={name}", workload("hot-native"))
    called = {row.get("target_name") for row in found["main"]["instructions"]}
    assert called >= {"work", "choose", "printf"}
    assert max(len(block["successors"]) for block in found["pick"]["blocks"]) == 6


def test_a_replaced_binary_is_not_read(stage):
    copy = shutil.copy(workload("hot-native"), stage.work / "replaced")
    assert heaviest(stage, stage.record("replaced", copy))["instructions"]
    shutil.copy(workload("split"), copy)
    listing = heaviest(stage, "replaced.data")
    assert (listing["no_instructions"], listing["lines"]) == ("no_binary", [])
