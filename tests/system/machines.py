"""A container and a virtual machine that boot a real systemd, with the build installed.

Both run tests/system/serve as a service, and take shell commands over its socket.
"""

import base64
import json
import os
import platform
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import harness
import roots
from stacks import Stacks

HERE = Path(__file__).resolve().parent

SERVE_UNIT = """
[Service]
ExecStart=/opt/serve
StandardInput=file:/channel
StandardOutput=file:/channel
StandardError=journal
"""


class Board(NamedTuple):
    options: str  # QEMU's, which put the channel on a serial port
    port: str
    arguments: str  # the kernel's


BOARDS = {
    # Without these arguments every look at the clock goes to an emulated device, and a busy host
    # makes the kernel panic as it boots.
    "x86_64": Board(
        "-serial chardev:channel", "/dev/ttyS1", "console=ttyS0 tsc=reliable no_timer_check"
    ),
    # Pointers are signed by QEMU's own algorithm, which is many times faster than Arm's.
    "aarch64": Board(
        "-machine virt -cpu max,pauth-impdef=on,sve=off -device pci-serial,chardev=channel",
        "/dev/ttyS0",
        "console=ttyAMA0 cryptomgr.notests",
    ),
}


class Machine:
    patience = 300  # seconds; emulation on a busy machine is slow

    def __init__(self):
        # Not below TMPDIR: the path of a socket has to be short.
        self.dir = Path(tempfile.mkdtemp(prefix="jitprof-", dir="/tmp"))
        self.root = self.dir / "root"
        self.process = None
        self.channel = None

    def __enter__(self):
        try:
            roots.make(self.root, self.debian())
            self.install()
            self.add_server()
            shutil.copy(HERE / "serve", self.root / "opt")
            self.boot()
        except BaseException:
            print(self.console())
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def debian(self):
        return roots.pristine()

    def install(self):
        roots.install(self.root)

    def add_server(self):
        self.write("/etc/systemd/system/serve.service", SERVE_UNIT)
        roots.output("systemctl", "-q", "--root", self.root, "add-wants", "multi-user", "serve")

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def launch(self, argv, socket_path):
        """Starts the machine, which connects to `socket_path`."""
        with socket.socket(socket.AF_UNIX) as listener, (self.dir / "console").open("w") as log:
            listener.bind(str(socket_path))
            listener.listen()
            listener.settimeout(self.patience)
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            with listener.accept()[0] as connection:
                connection.settimeout(self.patience)
                self.channel = connection.makefile("rwb")
        self.await_boot()

    def await_boot(self):
        while not (line := self.channel.readline()).endswith(b"ready\n"):
            assert line, f"the machine has gone:\n{self.console()}"

    def console(self):
        log = self.dir / "console"
        return log.read_text(errors="replace") if log.exists() else ""

    def send(self, script):
        self.channel.write(base64.b64encode(script.encode()) + b"\n")
        self.channel.flush()

    def run(self, script, check=True):
        """Runs a shell script as root."""
        self.send(script)
        status, *streams = self.channel.readline().split(b" ")
        stdout, stderr = (base64.b64decode(stream).decode() for stream in streams)
        assert not check or int(status) == 0, f"{script} ended with {int(status)}:\n{stderr}"
        return subprocess.CompletedProcess(script, int(status), stdout, stderr)

    def output(self, script):
        return self.run(script).stdout.strip()

    def spawn(self, command, options=""):
        """Starts `command` as a service in workloads.slice, and returns its pid."""
        unit = f"workload-{time.monotonic_ns()}"
        options += " --service-type=exec --working-directory=/tmp --slice=workloads"
        self.run(f"systemd-run --unit={unit} {options} {command}")
        return int(self.property("MainPID", unit))

    def await_end(self, pid):
        self.run(f"while [ -d /proc/{pid} ]; do sleep 0.1; done")

    def property(self, name, unit="jitprofd"):
        return self.output(f"systemctl show --value --property={name} {unit}")

    def status(self):
        return json.loads(self.output("jitprof-ctl status --format json"))

    def folded(self, selection, prefix=""):
        command = f"{prefix} jitprof-report {selection} --no-debug-info --format folded"
        return Stacks.parse(self.run(command).stdout)

    def report(self, arguments, prefix=""):
        return json.loads(self.output(f"{prefix} jitprof-report {arguments} --format json"))

    def journal(self):
        return self.output("journalctl --no-pager --output=cat --unit=jitprofd --lines=60")

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.dir)


class Container(Machine):
    """Shares this machine's kernel, so its daemon is confined to the container's workloads."""

    cgroup = None

    def boot(self):
        config = "[daemon]\ncgroup=/sys/fs/cgroup/workloads.slice\n"
        self.write("/usr/local/etc/jitprof/jitprofd.conf", config)
        self.write(
            "/etc/systemd/system/jitprofd.service.d/scope.conf",
            "[Unit]\nRequires=workloads.slice\nAfter=workloads.slice\n",
        )
        parent = harness.cgroup_mount() / harness.cgroup_of(os.getpid()).lstrip("/")
        self.cgroup = parent / self.dir.name
        self.cgroup.mkdir()
        self.launch([HERE / "boot-container", self.root, self.cgroup], self.root / "channel")

    def close(self):
        if self.cgroup:
            (self.cgroup / "cgroup.kill").write_text("1")
            events = self.cgroup / "cgroup.events"
            harness.wait_until(lambda: "populated 0" in events.read_text(), "the container ends")
            for directory, _, _ in os.walk(self.cgroup, topdown=False):
                Path(directory).rmdir()
        super().close()


class Guest(Machine):
    """Debian's own kernel and settings, in software emulation, which any machine can run."""

    # These only slow the boot down. The kernel has its disk's driver built in.
    MASKED = (
        *("e2scrub_reap.service", "getty.target", "systemd-random-seed.service"),
        *("systemd-udevd.service", "systemd-udev-trigger.service"),
    )

    machine = platform.machine()
    init = "/lib/systemd/systemd"
    hardware = ("-smp", "2", "-m", "1536")
    arguments = ""  # the kernel's

    def boot(self):
        board = BOARDS[self.machine]
        (self.root / "channel").symlink_to(board.port)
        disk, channel = self.dir / "disk", self.dir / "channel"
        roots.output("mke2fs", "-q", "-t", "ext4", "-d", self.root, disk, "2G")
        arguments = (
            f"root=/dev/nvme0n1 rw init={self.init} quiet {board.arguments} {self.arguments}"
        )
        arguments += "".join(f" systemd.mask={unit}" for unit in self.MASKED)
        argv = [
            *(f"qemu-system-{self.machine}", "-accel", "tcg", *self.hardware),
            *("-nodefaults", "-display", "none", "-nic", "none"),
            *("-kernel", next(self.root.glob("boot/vmlinuz-*")), "-append", arguments),
            *("-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"),
            *("-device", "nvme,drive=disk,serial=root"),
            *("-serial", "stdio", "-chardev", f"socket,id=channel,path={channel}"),
            *board.options.split(),
        ]
        self.launch(argv, channel)

    def reboot(self):
        self.send("systemctl reboot")
        self.await_boot()


class CrossGuest(Guest):
    """Debian's arm64 packages, only unpacked, and a cross build. It has no systemd."""

    machine = "aarch64"
    init = "/opt/boot-bare"

    def debian(self):
        return harness.from_environment("JITPROF_ARM64_ROOT")

    def add_server(self):
        shutil.copy(HERE / "boot-bare", self.root / "opt")
        shutil.copytree(harness.SOURCE_DIR / "tests", self.root / "opt/tests")
        programs = shutil.ignore_patterns("*.p", "*.a", "meson-*")
        shutil.copytree(harness.built("."), self.root / "opt/build", symlinks=True, ignore=programs)
