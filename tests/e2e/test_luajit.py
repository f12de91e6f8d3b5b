"""LuaJIT, through the module that announces its traces."""

import json
import subprocess
from pathlib import Path

import harness
import pytest
from answers import UNNAMED, assert_split, assert_time, complete_percent, row_named
from conftest import module_session, required
from harness import WORKLOAD_SOURCES, built, program

SCRIPT = WORKLOAD_SOURCES / "traces.lua"


def line_of(name):
    lines = enumerate(SCRIPT.read_text().split("\n"), 1)
    return next(n for n, line in lines if f"function {name}(" in line or f"{name} = func" in line)


def frame_of(name):
    return f"{name} ({SCRIPT}:{line_of(name)})"


SPLIT = [frame_of(name) for name in ("burn_50", "burn_30", "module.burn_20")]


shared = module_session(2999)


@pytest.fixture(params=["debian", "conda"])
def luajit(request):
    if request.param == "debian":
        return Path("/usr/bin/luajit")
    return required(harness.runtime, "luajit", "luajit")


def with_module(session):
    return {**session.environment, "LUA_INIT": f"@{built('agents/jitprof.lua')}"}


def play(session, luajit, *arguments):
    return session.run(luajit, *arguments, env=with_module(session), stdout=subprocess.PIPE)


def test_traces_are_named_and_reach_the_root(shared, luajit):
    pid = play(shared, luajit, SCRIPT, "split", 1).pid

    stacks = shared.folded("--pid", pid)
    assert_split(stacks, SPLIT, points=4)
    assert stacks.share(lambda stack: stack.has(UNNAMED)) <= 1
    for name in SPLIT:
        assert stacks.having(name).share(lambda s: s.has("_start", "main", "lua_pcall")) >= 99

    report = shared.report("--pid", pid, "--by", "line", "--threshold", 2)
    row = row_named(report, "burn_50")
    assert (row["script"], row["line"]) == (str(SCRIPT), line_of("burn_50"))
    assert row["source_line"] == row["line"] + 2
    assert len([row for row in report["rows"] if row["name"] == "burn_30"]) >= 2, "no side trace"


def test_helpers_and_exits_reach_the_root(shared, luajit):
    pid = play(shared, luajit, SCRIPT, "helpers", 0.6).pid
    assert complete_percent(shared.report("--pid", pid)) >= 96


@pytest.mark.parametrize("options", [[], ["-jv=/dev/null"]], ids=["alone", "beside-jv"])
def test_reused_addresses_get_the_new_name(shared, luajit, options):
    stacks = shared.folded("--pid", play(shared, luajit, *options, SCRIPT, "flush", 0.3).pid)

    assert_time(stacks.having(frame_of("burn_again")), 0.3)
    assert 0 < stacks.having(frame_of("burn_50")).seconds < 0.1
    assert stacks.share(lambda stack: stack.has(UNNAMED)) <= 1


def test_a_blacklisted_loop_says_why(shared, luajit):
    pid = play(shared, luajit, SCRIPT, "blacklist", 0.3).pid

    row = row_named(shared.report("--pid", pid, "--tiers"), "closures")
    assert "blacklisted: NYI: bytecode" in json.dumps(row)
    assert "trace aborted: NYI: bytecode" in json.dumps(row)


def test_a_daemon_that_starts_later_gets_earlier_traces(session):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = session.spawn("luajit", SCRIPT, "pause", 0.3, env=with_module(session), **pipes)
    assert process.stdout.readline() == b"compiled\n"
    session.start("--frequency", 2999)
    process.communicate(b"\n")

    assert_split(session.folded("--pid", process.pid), SPLIT, points=6)


def test_the_program_keeps_its_handler_and_its_descriptors(shared, luajit):
    script = """
local ffi, stops = require("ffi"), 0
ffi.cdef("int close(int); int socketpair(int, int, int, int *); long read(int, void *, size_t);")
jit.attach(function(what) stops = stops + (what == "stop" and 1 or 0) end, "trace")
for _ = 1, 1000 do end
for fd = 3, 64 do ffi.C.close(fd) end
local pair, NONBLOCKING_STREAM = ffi.new("int[2]"), 0x801
ffi.C.socketpair(1, NONBLOCKING_STREAM, 0, pair)
for _ = 1, 1000 do end
print(stops >= 2, pair[0], tonumber(ffi.C.read(pair[1], ffi.new("char[1]"), 1)))
"""
    assert play(shared, luajit, "-e", script).stdout.read() == b"true\t3\t-1\n"


def test_the_module_runs_nothing_from_the_working_folder(session, luajit):
    (session.work / "jit").mkdir()
    (session.work / "jit/vmdef.lua").write_text("print('planted')")
    script = "print(package.loaded.jitprof, package.path:sub(1, 7))"
    assert play(session, luajit, "-e", script).stdout.read() == b"true\t./?.lua\n"


@pytest.mark.parametrize("own", ["greeting = 'own'", "@in it.lua"])
@pytest.mark.parametrize("lua", ["luajit", "lua5.1"])
def test_run_loads_the_module_and_then_what_the_user_asked_for(shared, lua, own):
    (shared.work / "in it.lua").write_text("greeting = 'own'")
    script = "print(greeting, package.loaded.jitprof)"
    command = [program("jitprof-run"), "-o", "lua.data", "--", "env", lua, "-e", script]

    environment = {**shared.environment, "LUA_INIT": own}
    process = shared.run(*command, env=environment, stdout=subprocess.PIPE)
    assert process.stdout.read() == (b"own\ttrue\n" if lua == "luajit" else b"own\tnil\n")
