"""Go and Rust programs. Each test makes one recording, because compiling is most of its cost."""

import re
import subprocess

import pytest
from answers import assert_split
from conftest import required
from splits import go, rust

SECONDS = 1.2
GO_BURNS = ("main.burn50", "main.burn30", "main.burn20")
GO_ROOT = "runtime.goexit"
GO_MAIN = (GO_ROOT, "runtime.main", "main.main")


def profile_go(daemon, binary):
    """A walk that changes stacks needs the collector to have the tables, the vDSO's too."""
    assert ".symtab" not in subprocess.check_output(["readelf", "-S", binary], text=True)
    daemon.run(binary, 0.2)
    daemon.folded("--all")
    process = daemon.run(binary, SECONDS)
    return daemon.folded("--pid", process.pid)


def assert_reached(stacks, frame, *callers):
    """Stacks with `frame` start at a goroutine's root, and pass through `callers` in order."""
    found = stacks.having(frame)
    assert found.seconds, f"no {frame} in {stacks}"
    assert found.share(lambda s: s.frames[0] == GO_ROOT and s.has(*callers, frame)) >= 80, found


def assert_go(stacks):
    assert_split(stacks, GO_BURNS)
    rounds = stacks.having("main.burn", "main.spin")
    for burn in GO_BURNS:
        chain = ("main.runRounds", burn, "main.burn", "main.spin")
        assert rounds.having(burn).share(lambda s, chain=chain: s.has_chain(*chain)) >= 99, rounds
    assert rounds.share(lambda stack: stack.frames[0] == GO_ROOT) >= 99, rounds
    assert stacks.share(lambda stack: "[truncated" in stack.frames[0]) <= 2, stacks

    assert_reached(stacks, "runtime.copystack", "main.descend", "runtime.morestack")
    assert_reached(
        stacks, "runtime.callers.func1", *GO_MAIN, "runtime.callers", "runtime.systemstack"
    )
    assert_reached(stacks, "time.now", *GO_MAIN, "main.readClock")
    signalled = stacks.having(*GO_MAIN, "main.takeSignals", "syscall.Tgkill")
    assert signalled.names & {"runtime.sigtramp", "runtime.cgoSigtramp"}, signalled


def test_stripped_go(daemon):
    stacks = profile_go(daemon, *required(go, daemon.work))
    assert_go(stacks)
    assert "[unknown in split]" not in stacks.names


def test_stripped_go_with_c_as_a_pie(daemon):
    stacks = profile_go(daemon, *required(go, daemon.work, "-buildmode=pie", "split_cgo.go"))
    assert_go(stacks)

    in_c = stacks.where(lambda stack: stack.frames[-1] == "[unknown in split]")
    calling_c = in_c.having(*GO_MAIN, "main.callC", "runtime.cgocall", "runtime.asmcgocall")
    assert calling_c.seconds >= 0.8 * in_c.seconds > 0, in_c
    through_c = ("main.enterC", "runtime.asmcgocall", "crosscall2", "runtime.cgocallback")
    assert_reached(stacks, "main.calledBack", *through_c)


@pytest.mark.parametrize("mangling", ["default", "v0"])
def test_rust(daemon, mangling):
    options = ["-Csymbol-mangling-version=v0"] if mangling == "v0" else []
    [binary] = required(rust, daemon.work, *options)
    stacks = daemon.folded("--pid", daemon.run(binary, SECONDS).pid)

    [closure] = [name for name in stacks.names if name.startswith("split::run_rounds::{")]
    burns = ("split::burn_50", "<split::Job as split::Work>::burn_30", closure)
    assert_split(stacks, burns)
    for burn in burns:
        under = stacks.having(burn)
        assert under.share(lambda s: "[truncated" not in s.frames[0]) >= 99, under
        assert under.share(lambda s, burn=burn: s.has_chain("split::run_rounds", burn)) >= 99, under
    assert not [name for name in stacks.names if re.search(r"^_[RZ]N|[0-9a-f]{15}|\.llvm\.", name)]
