"""Walking through generated code."""

import pytest
from answers import assert_called_by, assert_right_or_marked, assert_time
from arch import ADJUSTED_CALLER, ADJUSTED_LEAF, CALLER, FRAMELESS_LEAF, LEAF, direct_caller
from fakejit import FakeJit, Jitdump, PerfMap, Socket


def assert_walked(daemon, jit, *chain):
    stacks = daemon.folded("--pid", jit.pid)
    assert_time(stacks.having(chain[-1]), 0.6)
    assert_called_by(stacks, "main", "do_call", *chain)


@pytest.mark.parametrize("leaf", [LEAF, FRAMELESS_LEAF], ids=["frame-pointer", "frameless"])
@pytest.mark.parametrize("callers", [0, 2], ids=["from-native", "from-generated"])
def test_code_without_a_rule(daemon, leaf, callers):
    jit = FakeJit(daemon)
    names = PerfMap(jit)
    codes = {**{f"caller{n}": CALLER for n in range(callers)}, "leaf": leaf}
    chain = [jit.emit(code) for code in codes.values()]
    for address, (name, code) in zip(chain, codes.items(), strict=True):
        names.load(address, name.encode(), code)
    jit.call(0.6, *chain)
    assert_walked(daemon, jit, *codes)


def test_frameless_leaf_called_directly_from_generated_code(daemon):
    jit = FakeJit(daemon)
    names, caller, leaf = PerfMap(jit), jit.map(), jit.map()
    codes = {"caller": (caller, direct_caller(caller, leaf)), "leaf": (leaf, FRAMELESS_LEAF)}
    for name, (address, code) in codes.items():
        names.load(jit.emit(code, address), name.encode(), code)
    jit.call(0.6, caller)
    assert_walked(daemon, jit, *codes)


def test_native_to_generated_to_native_to_generated(daemon):
    jit = FakeJit(daemon)
    names, outer, inner = Socket(jit), jit.emit(CALLER), jit.emit()
    names.load(outer, b"outer", CALLER)
    names.load(inner, b"inner")
    jit.call(0.6, outer, jit.ask("bridge"), inner)
    assert_walked(daemon, jit, "outer", "native_bridge", "inner")


@pytest.mark.parametrize("source", [Socket, Jitdump], ids=["socket", "jitdump"])
def test_frameless_code_with_a_rule(daemon, source):
    jit = FakeJit(daemon)
    names, outer, inner = source(jit), jit.emit(ADJUSTED_CALLER), jit.emit(ADJUSTED_LEAF)
    names.load_with_rules(outer, b"outer", ADJUSTED_CALLER)
    names.load_with_rules(inner, b"inner", ADJUSTED_LEAF)
    jit.call(0.6, outer, jit.ask("bridge"), outer, inner)
    assert_walked(daemon, jit, "outer", "native_bridge", "outer", "inner")

    counters = daemon.report("--pid", jit.pid, "--counters")
    assert counters["walkers"]["jit_rule"] > 2 * counters["samples"]
    assert counters["status"]["finished_by_daemon"] < 0.5 * counters["samples"]


def test_frameless_code_without_a_rule_is_never_called_complete_wrongly(daemon):
    jit = FakeJit(daemon)
    names, outer, inner = PerfMap(jit), jit.emit(ADJUSTED_CALLER), jit.emit(ADJUSTED_LEAF)
    names.load(outer, b"outer", ADJUSTED_CALLER)
    names.load(inner, b"inner", ADJUSTED_LEAF)
    jit.call(0.6, outer, inner)
    stacks = daemon.folded("--pid", jit.pid).having("inner")
    assert_time(stacks, 0.6)
    assert_right_or_marked(stacks, "main", "do_call", "outer", "inner")
