"""A private daemon and workloads for it to profile, for the tests and the benchmark. Needs root.

    with Session() as session:
        session.start("--frequency", 999)
        pid = session.run(workload("split"), 2).pid
        print(session.folded("--pid", pid).split("burn_50", "burn_30", "burn_20"))

A session's daemon sees only the session's cgroup, and closing it ends everything that it started.
"""

import contextlib
import json
import os
import platform
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from stacks import Stacks

SOURCE_DIR = Path(__file__).resolve().parents[2]
WORKLOAD_SOURCES = SOURCE_DIR / "tests" / "workloads"
PATIENCE = 120  # seconds; only something that hangs takes this long

TRIPLET = f"{platform.machine()}-linux-gnu"
DEBIAN_ARCHITECTURE = {"aarch64": "arm64", "x86_64": "amd64"}[platform.machine()]
DEBIAN_JDK = Path(f"/usr/lib/jvm/java-17-openjdk-{DEBIAN_ARCHITECTURE}")

NODE_QUIET = ("--logfile=+", "--no-logfile-per-isolate")
NODE_JITDUMP = ("--perf-prof", "--interpreted-frames-native-stack", *NODE_QUIET)
NODE_PERF_MAP = ("--perf-basic-prof", "--interpreted-frames-native-stack", *NODE_QUIET)

T = TypeVar("T")
Json = dict[str, Any]


class MissingError(Exception):
    """The machine lacks something that a test needs."""


def from_environment(variable: str) -> Path:
    if not os.environ.get(variable):
        raise MissingError(f"{variable} is not set; tools/test sets it")
    return Path(os.environ[variable]).absolute()


def runtime(name: str, command: str) -> Path:
    """A program of one of the runtimes that tools/test installs, as in ("node22", "node")."""
    path = from_environment("JITPROF_RUNTIMES") / name / "bin" / command
    if not path.exists():
        raise MissingError(f"{path} is missing; tools/test installs it")
    return path


def built(path: str) -> Path:
    return from_environment("JITPROF_BUILD_DIR") / path


def program(name: str) -> Path:
    """jitprofd, or a command such as jitprof-report."""
    return built(f"daemon/{name}" if name == "jitprofd" else f"client/{name}")


def workload(name: str) -> Path:
    return built(f"tests/workloads/{name}")


def wait_until(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.01)
    return result


def cgroup_mount() -> Path:
    found = subprocess.run(
        ["findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"],
        capture_output=True,
        text=True,
        check=False,
    )
    if not found.stdout:
        raise MissingError("cgroup2 is not mounted")
    return Path(found.stdout.splitlines()[0])


def cgroup_of(pid: int) -> str:
    """As /proc and the --cgroup selector spell it."""
    return Path(f"/proc/{pid}/cgroup").read_text().split("0::")[-1].strip()


def cpu_seconds(pid: int) -> float:
    """The CPU time that a process's main thread has used."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def let_run(process: subprocess.Popen[Any], seconds: float) -> None:
    """Waits until a workload has used that much more CPU time."""
    goal = cpu_seconds(process.pid) + seconds

    def has_run() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"the workload ended with {process.returncode}")
        return cpu_seconds(process.pid) >= goal

    wait_until(has_run, "the workload has run")


def children_of(pid: int) -> list[int]:
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    return [int(child) for child in found.stdout.split()]


def has_ended(pid: int) -> bool:
    """Whether a process has let go of its files; nobody need have waited for it."""
    try:
        return not any(any(files.iterdir()) for files in Path(f"/proc/{pid}/task").glob("*/fd"))
    except (FileNotFoundError, ProcessLookupError):
        return not Path(f"/proc/{pid}").exists()


def strings(arguments: Iterable[object]) -> list[str]:
    return [str(argument) for argument in arguments]


class Session:
    """`dir` is the session directory; `work` is where workloads run, and anyone may write."""

    def __init__(self) -> None:
        if os.geteuid() != 0:
            raise MissingError("starting a daemon needs root")
        self._launch = workload("launch")
        parent = cgroup_mount() / cgroup_of(os.getpid()).lstrip("/")
        # Not below TMPDIR: the path of a socket has to be short.
        self.root = Path(tempfile.mkdtemp(prefix="jitprof-", dir="/tmp"))
        self.root.chmod(0o755)
        self.dir = self.root / "session"
        self.work = self.root / "work"
        self.cgroup = parent / self.root.name
        for directory, mode in ((self.dir, 0o755), (self.work, 0o1777), (self.cgroup, 0o755)):
            directory.mkdir()
            directory.chmod(mode)
        self.environment = {**os.environ, "JITPROF_SESSION_DIR": str(self.dir)}
        self.environment.pop("DEBUGINFOD_URLS", None)
        self.daemon: subprocess.Popen[bytes] | None = None
        self._workloads: list[subprocess.Popen[Any]] = []
        self._pids: set[int] = set()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self, *options: object, prefix: Sequence[object] = (), binary: str = "") -> None:
        """Starts the daemon, through the command `prefix` if given, and waits until it answers."""
        path = built(binary) if binary else program("jitprofd")
        argv = [*prefix, path, "--session-dir", self.dir, "--cgroup", self.cgroup]
        with (self.root / "log").open("ab") as log:
            self.daemon = daemon = subprocess.Popen(
                strings([*argv, *options]),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def answers() -> bool:
            if daemon.poll() is not None:
                raise RuntimeError(f"jitprofd ended with {daemon.returncode}:\n{self.log()}")
            return self.command("ctl", "status", check=False).returncode == 0

        wait_until(answers, "the daemon answers")

    def stop(self) -> int:
        """Sends SIGTERM to the monitor, and returns its exit status."""
        assert self.daemon
        self.daemon.terminate()
        return self.wait_for_daemon()

    def kill(self) -> None:
        """Sends SIGKILL to all of the daemon's processes at once."""
        assert self.daemon
        children = children_of(self.daemon.pid)
        self.signal(signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, children)), "the daemon has ended")
        self.wait_for_daemon()

    def signal(self, number: int) -> None:
        """Signals all of the daemon's processes: they are a process group of their own."""
        assert self.daemon
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.daemon.pid, number)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Samples and announcements pile up, as they do for a daemon that is behind."""
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    def wait_for_daemon(self) -> int:
        assert self.daemon
        status = self.daemon.wait(PATIENCE)
        self.daemon = None
        return status

    def log(self) -> str:
        path = self.root / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def public(self, path: Path) -> Path:
        """A copy that any user can run: the build directory may be closed to them."""
        copy = self.root / path.name
        if not copy.exists():
            shutil.copy(path, copy)
            copy.chmod(0o755)
        return copy

    def spawn(
        self, *argv: object, uid: int = 0, cgroup: str = "", **popen: Any
    ) -> subprocess.Popen[Any]:
        """Starts a workload in the session's cgroup, or in `cgroup` below it."""
        if uid and isinstance(argv[0], Path) and not argv[0].is_relative_to(self.root):
            argv = (self.public(argv[0]), *argv[1:])
        (self.cgroup / cgroup).mkdir(parents=True, exist_ok=True)
        procs = self.cgroup / cgroup / "cgroup.procs"
        popen = {"cwd": self.work, "env": self.environment, "stdin": subprocess.DEVNULL, **popen}
        reader, writer = os.pipe()
        with os.fdopen(reader, "rb") as started:
            with os.fdopen(writer, "wb"):
                launch = strings([self._launch, procs, uid, writer, *argv])
                process = subprocess.Popen(launch, pass_fds=[writer], **popen)
            self._workloads.append(process)
            self.adopt(process.pid)
            started.read()
        return process

    def run(self, *argv: object, **options: Any) -> subprocess.Popen[Any]:
        """As spawn(), and waits for the workload to succeed."""
        process = self.spawn(*argv, **options)
        if process.wait(PATIENCE) != 0:
            raise RuntimeError(f"{strings(argv)} ended with {process.returncode}")
        return process

    def adopt(self, pid: int) -> None:
        """Has close() remove the files that a workload's child leaves in /tmp."""
        self._pids.add(pid)

    def command(
        self, name: str, *arguments: object, uid: int = 0, check: bool = True, **run: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs jitprof-NAME against this session, outside its cgroup. Output must be UTF-8."""
        path = program(f"jitprof-{name}")
        if uid:
            path = self.public(path)
            run = {"user": uid, "group": uid, "extra_groups": [], **run}
        run = {"cwd": self.work, "env": self.environment, "timeout": PATIENCE, **run}
        argv = strings([path, *arguments])
        done = subprocess.run(argv, capture_output=True, encoding="utf-8", check=False, **run)
        if check and done.returncode != 0:
            raise RuntimeError(f"{argv} ended with {done.returncode}:\n{done.stderr}")
        return done

    def status(self, **options: Any) -> Json:
        return self._json("ctl", "status", **options)

    def report(self, *arguments: object, **options: Any) -> Json:
        """Of the frames as they were recorded, whichever debug files this machine has."""
        return self._json("report", *arguments, "--no-debug-info", **options)

    def folded(self, *arguments: object, **options: Any) -> Stacks:
        """The selected stacks; there are none if the selection matches nothing."""
        arguments = (*arguments, "--no-debug-info", "--format", "folded")
        return Stacks.parse(self.command("report", *arguments, **options).stdout)

    def _json(self, name: str, *arguments: object, **options: Any) -> Json:
        done = self.command(name, *arguments, "--format", "json", **options)
        result: Json = json.loads(done.stdout)
        return result

    def check(self) -> None:
        """The daemon is alive, and accounts for every sample."""
        assert self.daemon
        assert self.daemon.poll() is None, f"the daemon died:\n{self.log()}"
        status = self.status()
        assert status["samples"] == status["stored"] + status["pending"] + status["lost"], status
        assert status["lost"] == sum(status["dropped"].values()), status
        unwritten = sum(status["ends"].values()) - status["stored"]
        assert 0 <= unwritten <= status["dropped"]["store_failed"], status

    def close(self) -> None:
        self._end_workloads()
        if self.daemon:
            self.kill()
        for directory, _, _ in os.walk(self.cgroup, topdown=False):
            Path(directory).rmdir()
        for pid in self._pids:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
            Path(f"/tmp/jit-{pid}.dump").unlink(missing_ok=True)
        shutil.rmtree(self.root)

    def _end_workloads(self) -> None:
        (self.cgroup / "cgroup.kill").write_text("1")
        for process in self._workloads:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass
        events = self.cgroup / "cgroup.events"
        wait_until(lambda: "populated 0" in events.read_text(), "the cgroup is empty")
