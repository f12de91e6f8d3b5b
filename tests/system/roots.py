"""A minimal Debian 12 root file system with Node and Debian's cloud kernel. Needs root."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import harness

SUITE = "bookworm"
PACKAGES = {
    "dbus",
    f"linux-image-cloud-{harness.DEBIAN_ARCHITECTURE}",
    "nodejs",
    "procps",
    "systemd",
}
# Not the source tree's .cache, whose owner could not remove files that belong to root.
CACHE = Path("/var/cache/jitprof-tests")
# Nothing reads these, and every machine copies the root.
BALLAST = ["usr/lib/modules", "usr/share/doc", "usr/share/locale", "var/cache/apt", "var/lib/apt"]


def output(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout


def mirror():
    """The Debian mirror that this machine's apt uses."""
    wanted = ["Label: Debian", f"Codename: {SUITE}"]
    found = output("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).split()
    if not found:
        raise harness.MissingError(f"apt has no lists for Debian {SUITE}; run apt-get update")
    return found[0]


def library_packages():
    """The packages of the shared libraries that the build links to."""
    names = ("jitprofd", "jitprof-push", "jitprof-report", "jitprof-run")
    programs = [harness.program(name) for name in names]
    needed = set(re.findall(r"NEEDED +(\S+)", output("objdump", "-p", *programs)))
    owners = output("dpkg", "--search", *(f"*/{harness.TRIPLET}/{name}" for name in needed))
    return set(re.findall(rf"^([^: ]+):{harness.DEBIAN_ARCHITECTURE}", owners, re.MULTILINE))


def pristine():
    """The cached root, which is never changed."""
    packages = ",".join(sorted(PACKAGES | library_packages()))
    root = CACHE / hashlib.sha256(packages.encode()).hexdigest()[:12]
    if not root.exists():
        shutil.rmtree(CACHE, ignore_errors=True)
        partial = CACHE / "partial"
        partial.mkdir(parents=True)
        # In its own mount namespace, an interrupted run leaves nothing mounted.
        bootstrap = ["unshare", "--mount", "debootstrap", "--variant=minbase"]
        subprocess.run([*bootstrap, f"--include={packages}", SUITE, partial, mirror()], check=True)
        for directory in BALLAST:
            shutil.rmtree(partial / directory)
        partial.rename(root)
    return root


def clone(checkout):
    """What is committed, as a user gets it. The source tree may belong to another user."""
    server = "--upload-pack=git -c safe.directory=* upload-pack"
    output("git", "clone", "--quiet", "--depth=1", server, harness.SOURCE_DIR.as_uri(), checkout)
    return checkout


def install(root):
    subprocess.run(
        ["meson", "install", "--quiet", "--no-rebuild", "-C", harness.built(".")],
        env={**os.environ, "DESTDIR": str(root)},
        check=True,
    )


def make(root, debian):
    """Fills `root` with Debian, and in /opt the programs to profile."""
    output("cp", "--archive", debian, root)
    (root / "opt").mkdir(exist_ok=True)
    shutil.copy(harness.workload("split"), root / "opt")
    shutil.copy(harness.WORKLOAD_SOURCES / "split.js", root / "opt")
    shutil.copy(harness.workload("scoped-static"), root / "opt")
    shutil.copy(harness.workload("waiters"), root / "opt")
    shutil.copy(harness.workload("blocking"), root / "opt")
