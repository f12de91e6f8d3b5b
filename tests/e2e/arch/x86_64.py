"""Machine code for the fake JIT on x86-64."""

import struct
from collections.abc import Iterable

INAPPLICABLE = None

ELF_MACHINE = 62
OBJDUMP_NAME = "i386:x86-64"
COUNTDOWN = r"dec +%rdi"  # as gdb prints it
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


def adjusted_rules(code: bytes) -> list[tuple[int, int, int]]:
    """For ADJUSTED code: each row's offset, CFA and place of the return address."""
    return [(0, 8, -8), (len(_GROW), 8 + ADJUSTMENT, -8), (len(code) - len(_RET), 8, -8)]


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
