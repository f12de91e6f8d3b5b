"""A FUSE filesystem, in a mount namespace of its own, that stops answering when told to."""

import errno
import os
import select
import stat
import struct
import subprocess
import threading
import time
from pathlib import Path

from harness import MissingError

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE = 1, 2, 3, 14, 15, 17, 18
FLUSH, INIT, INTERRUPT, BATCH_FORGET = 25, 26, 36, 42
ROOT = 1
REQUEST = struct.Struct("<IIQQIIII")
KEEP_CACHE = 2


class Endless(bytes):
    """Those bytes, over and over."""

    SIZE = 1 << 50


class Stalling:
    """`files` are by name, and `uid`'s. Others get no answer to the operations in `stalled`."""

    def __init__(self, session, uid):
        if not os.access("/dev/fuse", os.W_OK):
            raise MissingError("there is no /dev/fuse")
        self.uid = uid
        self.files = {}
        self.stalled = set()
        self.n_stalled = self.bytes_read = 0
        self.path = session.root / f"fuse-{time.monotonic_ns()}"
        self.path.mkdir()
        self._device = device = os.open("/dev/fuse", os.O_RDWR)
        self._closing = False
        options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
        script = f"mount -i -t fuse -o {options} stalling $0 && echo && exec cat {device}>&-"
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "bash", "-c", script, self.path],
            pass_fds=[device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline()
        self.enter = ["nsenter", "--mount", f"--target={self._holder.pid}"]
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self):
        """Whoever waits for it gets an error."""
        self._closing = True
        self._thread.join()
        os.close(self._device)
        self._holder.communicate()

    def bind(self, name, over):
        Path(over).touch(exist_ok=False)
        subprocess.run([*self.enter, "mount", "--bind", self.path / name, over], check=True)

    def _serve(self):
        while not self._closing:
            if not select.select([self._device], [], [], 0.05)[0]:
                continue
            request = os.read(self._device, 1 << 18)
            _, operation, unique, node, uid, *_ = REQUEST.unpack_from(request)
            if operation in self.stalled and uid != self.uid:
                self.n_stalled += 1
            elif operation not in (FORGET, INTERRUPT, BATCH_FORGET):
                answer = self._answer(operation, node, request[REQUEST.size :])
                error, body = (-answer, b"") if isinstance(answer, int) else (0, answer)
                os.write(self._device, struct.pack("<IiQ", 16 + len(body), error, unique) + body)

    def _answer(self, operation, node, body):
        if operation == LOOKUP:
            name = body.rstrip(b"\0").decode()
            if name not in self.files:
                return errno.ENOENT
            node = ROOT + 1 + list(self.files).index(name)
            return struct.pack("<4Q2I", node, 0, 0, 0, 0, 0) + self._attributes(node)
        if operation == GETATTR:
            return bytes(16) + self._attributes(node)
        if operation == READ:
            return self._read(self._content(node), *struct.unpack_from("<QI", body, 8))
        return {
            INIT: struct.pack("<4I2HI", 7, 31, 0, 0, 0, 0, 4096).ljust(64, b"\0"),
            OPEN: struct.pack("<Q2I", 0, KEEP_CACHE, 0),
            STATFS: bytes(80),
            FLUSH: b"",
            RELEASE: b"",
        }.get(operation, errno.ENOSYS)

    def _content(self, node):
        return b"" if node == ROOT else list(self.files.values())[node - ROOT - 1]

    def _read(self, content, offset, size):
        self.bytes_read += size
        if isinstance(content, Endless):
            offset %= len(content)
            content *= size // len(content) + 2
        return content[offset : offset + size]

    def _attributes(self, node):
        content = self._content(node)
        size = Endless.SIZE if isinstance(content, Endless) else len(content)
        mode = (stat.S_IFDIR if node == ROOT else stat.S_IFREG) | 0o755
        modified = int(time.time()) + 1
        numbers = (node, size, 0, 0, modified, 0, 0, 0, 0, mode, 1, self.uid, self.uid, 0, 0, 0)
        return struct.pack("<6Q10I", *numbers)
