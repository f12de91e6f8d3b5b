"""Drives tests/workloads/fakejit.c, which generates, names and runs code as a test tells it to.

For example:

    jit = FakeJit(session)
    names = PerfMap(jit)
    address = jit.emit()
    names.load(address, b"hot")
    jit.call(0.5, address)
"""

import mmap
import os
import struct
from pathlib import Path
from subprocess import PIPE

import formats
from arch import LEAF
from harness import PATIENCE, built, children_of, workload

RWX = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
RX = mmap.PROT_READ | mmap.PROT_EXEC
RW = mmap.PROT_READ | mmap.PROT_WRITE


class FakeJit:
    """`pid` is the process that now obeys, and `own_pid` is what it calls itself."""

    def __init__(self, session, *command, **options):
        self.session = session
        if options.get("uid"):
            session.public(built("agents/libjitprof.so.0"))
        command = command or [workload("fakejit")]
        self.process = session.spawn(*command, stdin=PIPE, stdout=PIPE, **options)
        self.own_pid = self.answer()
        self.pid = self.process.pid
        if self.own_pid != self.pid:
            [self.pid] = children_of(self.pid)

    def tell(self, command, *numbers, data=b""):
        """Queues a command. All that is queued goes out at once, with the next question."""
        padded = " ".join(str(number) for number in (*numbers, 0, 0, 0, 0)[:4])
        self.process.stdin.write(f"{command} {padded} {data.hex()}\n".encode())

    def answer(self):
        self.process.stdin.flush()
        return int(self.process.stdout.readline())

    def ask(self, command, *numbers, data=b""):
        self.tell(command, *numbers, data=data)
        return self.answer()

    def map(self, size=mmap.PAGESIZE, protection=RWX, flags=mmap.MAP_PRIVATE, fd=-1):
        return self.ask("mmap", size, protection, flags, fd)

    def emit(self, code=LEAF, address=None):
        """Puts code at `address`, or in a new mapping."""
        address = address or self.map()
        self.ask("poke", address, data=code)
        return address

    def tell_call(self, seconds, *chain):
        self.tell("call", round(seconds * 1e6), data=struct.pack(f"{len(chain)}Q", *chain))

    def call(self, seconds, *chain):
        """Spends CPU time in the last of `chain`, each address of which calls the next."""
        self.tell_call(seconds, *chain)
        self.answer()

    def fork(self):
        self.pid = self.own_pid = self.ask("fork")
        self.session.adopt(self.pid)
        return self.pid

    def end_child(self):
        self.ask("exit")
        self.pid = self.own_pid = self.process.pid

    def end(self, how="exit"):
        self.tell(how)
        self.process.communicate(timeout=PATIENCE)

    def stacks(self):
        """Those that are inside call()."""
        return self.session.folded("--pid", self.pid).where(lambda s: s.has("do_call"))

    def callees(self):
        """Seconds by the name of what call() called; looking at the clock is left out."""
        seconds = {}
        for stack in self.stacks():
            below = stack.frames[stack.frames.index("do_call") + 1 :]
            if below and "clock_gettime" not in below[0] and not below[0].startswith("asm_"):
                seconds[below[0]] = seconds.get(below[0], 0) + stack.seconds
        return seconds


class Stream:
    """A way to name code by writing bytes. Subclasses encode; tests may write as they like."""

    jit: FakeJit
    fd: int

    def write(self, data):
        self.jit.ask("write", self.fd, data=data)

    def load(self, address, name, code=LEAF):
        self.write(self.encode(address, name, code))


class File(Stream):
    def __init__(self, jit, path, flags):
        self.jit = jit
        self.fd = jit.ask("open", flags, data=path.encode())

    @property
    def path(self):
        """As seen from outside."""
        return Path(f"/proc/{self.jit.pid}/fd/{self.fd}")


class PerfMap(File):
    def __init__(self, jit, flags=os.O_TRUNC):
        super().__init__(jit, f"/tmp/perf-{jit.own_pid}.map", flags)

    def encode(self, address, name, code=LEAF):
        return formats.map_line(address, len(code), name)


class Jitdump(File):
    def __init__(self, jit, **header):
        super().__init__(jit, f"/tmp/jit-{jit.own_pid}.dump", os.O_TRUNC)
        self.index = 0
        self.write(formats.dump_header(jit.own_pid, **header))
        jit.map(protection=RX, fd=self.fd)

    def encode(self, address, name, code=LEAF):
        self.index += 1
        return formats.dump_load(self.jit.own_pid, address, code, name, self.index)

    def load_with_rules(self, address, name, code):
        self.write(formats.dump_unwinding(code) + self.encode(address, name, code))

    def move(self, old, new):
        self.write(formats.dump_move(self.jit.own_pid, old, new, len(LEAF), self.index))


class Socket(Stream):
    def __init__(self, jit):
        self.jit = jit
        self.fd = jit.ask("connect", data=bytes(jit.session.dir / "socket"))

    def encode(self, address, name, code=LEAF, attributes=b""):
        attributes = formats.attribute(formats.NAME, name) + attributes
        return formats.wire_timed(formats.WIRE_LOAD, address, len(code), attributes)

    def load_with_rules(self, address, name, code):
        self.write(self.encode(address, name, code, formats.wire_unwind(code)))

    def move(self, old, new):
        self.write(formats.wire_timed(formats.WIRE_MOVE, old, new))

    def unload(self, address):
        self.write(formats.wire_timed(formats.WIRE_UNLOAD, address, len(LEAF)))

    def refusal(self):
        """The line that the daemon sent before it hung up."""
        self.jit.tell("drain", self.fd)
        self.jit.process.stdin.flush()
        line = self.jit.process.stdout.readline()
        assert line != b"0\n", "the daemon hung up without a word"
        assert self.jit.answer() == 0
        return line.decode()


class Library:
    def __init__(self, jit):
        self.jit = jit

    def load(self, address, name, code=LEAF):
        self.jit.ask("load", address, len(code), data=name)

    def move(self, old, new):
        self.jit.ask("move", old, new, len(LEAF))

    def unload(self, address):
        self.jit.ask("unload", address, len(LEAF))
