"""Machine code for the fake JIT.

Each function is `void f(uint64_t steps, function *callees)`. A leaf counts down `steps`; a caller
calls the first of `callees` with the rest.
"""

import struct
from collections.abc import Iterable

ELF_MACHINE = 62
STACK_POINTER = 7  # as DWARF numbers registers
RETURN_ADDRESS = 16

_LOOP = bytes.fromhex("48ffcf 75fb")  # 1: dec %rdi; jnz 1b
_CALL = bytes.fromhex("488b06 4883c608 ffd0")  # mov (%rsi),%rax; add $8,%rsi; call *%rax
_ENTER = bytes.fromhex("55 4889e5")  # push %rbp; mov %rsp,%rbp
_LEAVE = bytes.fromhex("5d")  # pop %rbp
_RET = bytes.fromhex("c3")

ADJUSTMENT = 0x38
_GROW = bytes.fromhex("4883ec") + bytes([ADJUSTMENT])  # sub $ADJUSTMENT,%rsp
_SHRINK = bytes.fromhex("4883c4") + bytes([ADJUSTMENT])  # add $ADJUSTMENT,%rsp
# movq $0,(%rsp): no stale return address may lie where a guess would look.
_WIPE = bytes.fromhex("48c70424 00000000")

LEAF = _ENTER + _LOOP + _LEAVE + _RET
CALLER = _ENTER + _CALL + _LEAVE + _RET
FRAMELESS_LEAF = _LOOP + _RET
ADJUSTED_LEAF = _GROW + _WIPE + _LOOP + _SHRINK + _RET
_FORGET = bytes.fromhex("31ed")  # xor %ebp,%ebp
LOST_LEAF = _ENTER + _FORGET + _GROW + _WIPE + _LOOP + _SHRINK + _LEAVE + _RET
ADJUSTED_CALLER = _GROW + _WIPE + _CALL + _SHRINK + _RET


def direct_caller(address: int, callee: int) -> bytes:
    """As CALLER at `address`, but with its callee in the call instruction."""
    call = struct.Struct("<Bi")
    return _ENTER + call.pack(0xE8, callee - (address + len(_ENTER) + call.size)) + _LEAVE + _RET


def adjusted_rules(code: bytes) -> list[tuple[int, int]]:
    """For ADJUSTED code: from each offset on, how far the caller's stack pointer is above."""
    return [(0, 8), (len(_GROW), 8 + ADJUSTMENT), (len(code) - len(_RET), 8)]


def eh_frame(code: bytes) -> tuple[bytes, bytes]:
    """.eh_frame and .eh_frame_hdr of ADJUSTED code, placed behind it as perf places them."""
    def_cfa, def_cfa_offset, advance_loc, offset = 0x0C, 0x0E, 0x40, 0x80
    pcrel_sdata4, udata4, datarel_sdata4 = 0x1B, 0x03, 0x3B

    def entry(body: bytes) -> bytes:
        body += bytes(-(len(body) + 4) % 8)
        return struct.pack("<I", len(body)) + body

    factors = bytes([1, -8 & 0x7F, RETURN_ADDRESS, 1, pcrel_sdata4])
    on_entry = bytes([def_cfa, STACK_POINTER, 8, offset | RETURN_ADDRESS, 1])
    cie = entry(struct.pack("<IB", 0, 1) + b"zR\0" + factors + on_entry)

    program, position = b"", 0
    for start, cfa_offset in adjusted_rules(code)[1:]:
        program += bytes([advance_loc | (start - position), def_cfa_offset, cfa_offset])
        position = start
    behind = len(code) + -len(code) % 8
    fde = struct.pack("<IiIB", len(cie) + 4, -(behind + len(cie) + 8), len(code), 0)
    frames = cie + entry(fde + program)

    table = (-(len(frames) + 4), 1, -(behind + len(frames)), len(cie) - len(frames))
    return frames, struct.pack("<4BiIii", 1, pcrel_sdata4, udata4, datarel_sdata4, *table)


def assembly(names: Iterable[str]) -> str:
    """A function for each name, which calls its argument and keeps no frame pointer."""
    function = """.globl {0}; .type {0},@function; {0}: .cfi_startproc
        push %rax; .cfi_def_cfa_offset 16; call *%rdi; pop %rax; .cfi_def_cfa_offset 8; ret
        .cfi_endproc; .size {0},.-{0}
    """
    return "".join(map(function.format, names)) + '.section .note.GNU-stack,""\n'


def spinning_caller(target: int) -> bytes:
    """Spins as a leaf does, and then calls the leaf at `target`."""
    push, pop, call_rax = b"\x57\x57", b"\x5f\x5f", b"\xff\xd0"
    load_rax = b"\x48\xb8" + target.to_bytes(8, "little")
    return _ENTER + push + _LOOP + pop + load_rax + call_rax + _LEAVE + _RET
