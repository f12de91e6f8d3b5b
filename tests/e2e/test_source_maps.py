"""Source maps from tsc and esbuild. The answers are the lines of tests/workloads/mapped.ts."""

import json
import os
import shutil
import subprocess

import harness
import pytest
from conftest import required
from container import Container
from harness import NODE_JITDUMP, WORKLOAD_SOURCES, let_run
from node_stage import Stage

FUNCTIONS = {("plainFunction", 9), ("arrowFunction", 15), ("(anonymous)", 24)}
LOOPS = {("plainFunction", 11), ("arrowFunction", 17), ("(anonymous)", 26)}


@pytest.fixture(scope="module")
def stage():
    """Node 18 writes no columns, without which a minified script cannot be mapped."""
    with required(Stage) as stage:
        stage.load(required(harness.runtime, "node20", "node"))
        yield stage
        stage.check()


@pytest.fixture
def daemon(stage):
    shutil.rmtree(stage.work)
    stage.work.mkdir()
    return stage


@pytest.fixture
def node(stage):
    return stage.node


def build(session, typescript, how):
    """Returns the script."""
    source = shutil.copy(WORKLOAD_SOURCES / "mapped.ts", session.work)
    script = session.work / "dist" / "mapped.js"
    tsc = ["node", typescript / "bin/tsc", "--noCheck", "--target", "es2022", "--outDir", "dist"]
    esbuild = ["esbuild", "--bundle", "--minify", f"--outfile={script}"]
    command = {
        "external": [*tsc, "--sourceMap"],
        "inline": [*tsc, "--inlineSourceMap", "--emitBOM", "--newLine", "crlf"],
        "minified": [*esbuild, "--sourcemap"],
        "unlinked": [*esbuild, "--sourcemap=external"],
    }[how]
    subprocess.run([*command, source], cwd=session.work, check=True)
    return script


def hottest(session, pid, *options):
    rows = session.report("--pid", pid, *options)["rows"]
    return [row for row in rows if row.get("script", "").startswith("/")][:3]


def scripts(session, pid, *options):
    return {row["script"] for row in hottest(session, pid, *options)}


@pytest.mark.parametrize("how", ["external", "inline", "minified", "unlinked"])
def test_functions_and_lines_are_the_sources(daemon, node, typescript, how):
    script = build(daemon, typescript, how)
    for flags in ((), NODE_JITDUMP):
        assert_mapped(daemon, daemon.run(node, *flags, script, 0.25).pid, script)


def assert_mapped(daemon, pid, script):
    source = str(daemon.work / "mapped.ts")
    assert {(row["name"], row["line"]) for row in hottest(daemon, pid)} == FUNCTIONS
    assert scripts(daemon, pid) == {source}
    assert scripts(daemon, pid, "--no-source-maps") == {str(script)}
    lines = hottest(daemon, pid, "--by", "line")
    assert {(row["name"], row["source_line"]) for row in lines} == LOOPS
    assert {row["source_script"] for row in lines} == {source}
    for view in ([], ["--tree"], ["--callers"], ["--format", "folded"]):
        text = daemon.command("report", "--pid", pid, *view).stdout
        assert "plainFunction" in text
        assert "mapped.ts:9" in text


def test_a_rebuilt_script_is_mapped_only_for_later_processes(daemon, node, typescript):
    script = build(daemon, typescript, "minified")
    before = daemon.run(node, *NODE_JITDUMP, script, 0.15).pid
    script.touch()
    after = daemon.run(node, *NODE_JITDUMP, script, 0.15).pid
    assert scripts(daemon, before) == {str(script)}
    assert scripts(daemon, after) == {str(daemon.work / "mapped.ts")}
    both = daemon.command("report", "--pid", before, "--pid", after)
    assert "mapped.js:1" in both.stdout
    assert "mapped.ts:9" in both.stdout
    assert both.stderr.count("has changed") == 1


@pytest.mark.parametrize("fault", ["fifo", "text", "huge"])
def test_a_bad_map_is_not_shown(daemon, node, typescript, fault):
    script = build(daemon, typescript, "minified")
    path = script.with_suffix(".js.map")
    if fault == "fifo":
        path.unlink()
        os.mkfifo(path)
    elif fault == "text":
        path.write_text('{"version": 3, "sources": ["private"], "mappings": "AAAA,?"}')
    else:
        os.truncate(path, 1 << 30)
    pid = daemon.run(node, *NODE_JITDUMP, script, 0.15).pid
    done = daemon.command("report", "--pid", pid)
    assert "mapped.js:1" in done.stdout
    assert "private" not in done.stdout + done.stderr
    assert done.stderr.count("the map is not valid") == 1


def test_functions_that_a_coarse_map_puts_in_one_place_stay_apart(daemon, node):
    script = daemon.work / "twins.js"
    loop = "(() => { for (let i = 0; i < 3e7; i++); })();\n"
    script.write_text(f"'use strict';\n{loop}{loop}")
    coarse = {"version": 3, "sources": ["twins.ts"], "mappings": ";AAIA;AAAA"}
    script.with_suffix(".js.map").write_text(json.dumps(coarse))
    pid = daemon.run(node, *NODE_JITDUMP, script).pid
    names = {row["name"] for row in hottest(daemon, pid) if row["line"] == 5}
    assert names == {"(anonymous)", "(anonymous) [twins.js:3:2]"}


def test_a_container_has_its_own_maps(daemon, node, typescript):
    script = build(daemon, typescript, "minified")
    inside = shutil.copytree(script.parent, daemon.work / "inside")
    path = inside / "mapped.js.map"
    path.write_text(path.read_text().replace("../mapped.ts", "/contained.ts"))
    enter = ("unshare", "--mount", "sh", "-c", 'mount --bind inside dist && exec "$@"', "sh")
    process = daemon.spawn(*enter, node, *NODE_JITDUMP, script, 100)
    let_run(process, 0.25)
    assert scripts(daemon, process.pid) == {"/contained.ts"}
    process.kill()
    process.wait()
    assert scripts(daemon, process.pid) == {str(script)}
    assert "out of reach" in daemon.command("report", "--pid", process.pid).stderr


def test_a_chroot_does_not_get_the_hosts_maps(daemon, node, typescript):
    """It shares the host's mounts, and has a script at the same path."""
    script = build(daemon, typescript, "minified")
    container = Container(daemon, node, "chroot")
    container.add(script, str(script))
    pid = daemon.run("chroot", container.root, container.path, script, 0.25).pid
    assert scripts(daemon, pid) == {str(script)}
    assert "out of reach" in daemon.command("report", "--pid", pid).stderr
