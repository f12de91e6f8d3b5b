"""Unprivileged users, and the daemon's socket as they see it without a command in between."""

import contextlib
import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from answers import assert_time
from fakejit import FakeJit, PerfMap
from harness import PATIENCE, built, workload

# Numbers that no account needs to have, outside the ranges of recycled and subordinate uids.
ALICE, BOB, CAROL = 50001, 50002, 50003
PYTHON = "/usr/bin/python3"


@contextlib.contextmanager
def acting_as(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


class Peer(socket.socket):
    """Speaks lib/control/message.h."""

    def __init__(self, session, uid):
        super().__init__(socket.AF_UNIX)
        with acting_as(uid):
            self.connect(str(session.dir / "socket"))
        self.settimeout(PATIENCE)

    def ask(self, command, fds=(), **request):
        line = json.dumps({"version": 1, "command": command, **request}) + "\n"
        socket.send_fds(self, [line.encode()], fds)
        answer = b""
        while not answer.endswith(b"\n"):
            part = self.recv(1 << 16)
            assert part, "the daemon hung up"
            answer += part
        return json.loads(answer)


def count_of(session, event):
    return session.status()["events"][event]


def own_copy(session, path, uid, mode=0o755):
    """A file that the daemon has not seen before, in a folder of its own."""
    if mode & 0o4000 and os.statvfs(session.root).f_flag & os.ST_NOSUID:
        pytest.skip("/tmp is mounted nosuid")
    folder = session.root / f"copy-{len(os.listdir(session.root))}"
    folder.mkdir(mode=0o755)
    copy = Path(shutil.copy(path, folder))
    os.chown(copy, uid, uid)
    copy.chmod(mode)
    return copy


def public_jit(session):
    session.public(built("agents/libjitprof.so.0"))
    return session.public(workload("fakejit"))


def assert_is_served(session, uid):
    """A new program of that user's has its binary loaded, its map read and its samples stored."""
    public_jit(session)
    binary = own_copy(session, workload("fakejit"), uid)
    environment = {**session.environment, "LD_LIBRARY_PATH": str(session.root)}
    jit = FakeJit(session, binary, uid=uid, env=environment)
    address = jit.emit()
    PerfMap(jit).load(address, b"served")
    jit.call(0.15, address)
    stacks = session.folded("--pid", jit.pid, uid=uid)
    whole = stacks.where(lambda s: s.frames[0] == "_start" and s.has_chain("do_call", "served"))
    assert_time(whole, 0.15)
    jit.end()
