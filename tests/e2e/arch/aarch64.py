"""Machine code for the fake JIT on arm64. What has a frame signs its return address."""

import struct
from collections.abc import Iterable

# The tests that need a reader, a runtime or a way of walking that only x86-64 has.
INAPPLICABLE = (
    r"test_(annotate|dart|dotnet|first_samples|heap|hotspot\w*|jsc|luajit|source_maps|trees|v8)\.py"
    r"|::.*(bun_|dart|dotnet|_go\b|_go_|hotspot|java|jvm|node|_runtime_is_named|typescript|v8)"
    r"|test_attach_says_(where|that_run)|test_a_threads_scopes_nest|test_a_real_profile"
    r"|test_totals_agree|test_report_and_trace|test_what_cannot_be_probed|test_the_walk_through"
)

ELF_MACHINE = 183
OBJDUMP_NAME = "aarch64"
COUNTDOWN = r"subs\s+x0, x0"  # as gdb prints it
STACK_POINTER = 31  # as DWARF numbers registers
RETURN_ADDRESS = 30


def _words(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


_LOOP = _words(0xF1000400, 0x54FFFFE1)  # 1: subs x0, x0, #1; b.ne 1b
_CALL = _words(0xF8408430, 0xD63F0200)  # ldr x16, [x1], #8; blr x16
_ENTER = _words(0xD503233F, 0xA9BF7BFD, 0x910003FD)  # paciasp; stp x29, x30, [sp, #-16]!; mov
_LEAVE = _words(0xA8C17BFD, 0xD50323BF)  # ldp x29, x30, [sp], #16; autiasp
_RET = _words(0xD65F03C0)

ADJUSTMENT = 64
_GROW = _words(0xF81C0FFE)  # str x30, [sp, #-ADJUSTMENT]!
_SHRINK = _words(0xF84407FE)  # ldr x30, [sp], #ADJUSTMENT
_WIPE = _words(0xD280001E)  # mov x30, #0
_FORGET = _words(0xD280001D)  # mov x29, #0

LEAF = _ENTER + _LOOP + _LEAVE + _RET
CALLER = _ENTER + _CALL + _LEAVE + _RET
FRAMELESS_LEAF = _LOOP + _RET
ADJUSTED_LEAF = _GROW + _WIPE + _LOOP + _SHRINK + _RET
LOST_LEAF = _ENTER + _FORGET + _WIPE + _LOOP + _LEAVE + _RET
ADJUSTED_CALLER = _GROW + _WIPE + _CALL + _SHRINK + _RET


def direct_caller(address: int, callee: int) -> bytes:
    """As CALLER at `address`, but with its callee in the call instruction."""
    distance = (callee - (address + len(_ENTER))) // 4
    return _ENTER + _words(0x94000000 | distance & 0x3FFFFFF) + _LEAVE + _RET


def adjusted_rules(code: bytes) -> list[tuple[int, int, int]]:
    """For ADJUSTED code: each row's offset, CFA and place of the return address."""
    return [(0, 0, 0), (len(_GROW), ADJUSTMENT, -ADJUSTMENT), (len(code) - len(_RET), 0, 0)]


def assembly(names: Iterable[str]) -> str:
    """A function for each name, which calls its argument and keeps no frame pointer."""
    function = """.globl {0}; .type {0},@function; {0}: .cfi_startproc
        str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -16; blr x0
        ldr x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore 30; ret
        .cfi_endproc; .size {0},.-{0}
    """
    return "".join(map(function.format, names)) + '.section .note.GNU-stack,""\n'


def spinning_caller(target: int) -> bytes:
    """Spins as a leaf does, and then calls the leaf at `target`."""
    push, pop, call_x16 = _words(0xA9BF07E0), _words(0xA8C107E0), _words(0xD63F0200)
    moves = enumerate((0xD2800010, 0xF2A00010, 0xF2C00010))  # mov x16, and two movk
    load_x16 = _words(*(move | (target >> 16 * part & 0xFFFF) << 5 for part, move in moves))
    return _ENTER + push + _LOOP + pop + load_x16 + call_x16 + _LEAVE + _RET
