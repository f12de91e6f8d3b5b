"""Containers without a container runtime: the command is pid 1, and has its own /tmp."""

import re
import shutil
import subprocess

KINDS = ("own-tmp", "chroot", "pivot_root")
UNSHARE = ("unshare", "--pid", "--fork", "--mount")


class Container:
    """A root with one program at /app/NAME, a path that the host lacks, and copies of its libc."""

    def __init__(self, session, program, kind="pivot_root", name="root"):
        self.root = session.work / name
        self.kind = kind
        self.path = f"/app/{program.name}"
        for directory in ("tmp", "host"):
            (self.root / directory).mkdir(parents=True)
        self.add(program, self.path)
        needed = subprocess.run(["ldd", program], capture_output=True, text=True, check=True)
        for soname, library in re.findall(r"^\t(?:(\S+) => )?(/.*) \(0x", needed.stdout, re.M):
            self.add(library, f"/lib/{soname}" if soname else library)

    def add(self, source, path):
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)

    def command(self, *arguments):
        enter = {
            "own-tmp": 'mount -t tmpfs tmp /tmp && LD_LIBRARY_PATH=lib exec ."$@"',
            "chroot": 'exec chroot . "$@"',
            "pivot_root": 'mount --bind . . && cd "$0" && pivot_root . host && exec "$@"',
        }[self.kind]
        return [*UNSHARE, "sh", "-c", f'cd "$0" && {enter}', self.root, self.path, *arguments]
