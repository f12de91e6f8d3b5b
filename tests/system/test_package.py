"""The Debian package, built from a clone, through its life under a real systemd."""

import shutil

import pytest
from machines import Container
from roots import clone, output

# The package starts the daemon, which must see only the container's workloads.
SCOPE = (
    "[Service]\nExecStart=\nExecStart=/usr/bin/jitprofd --cgroup /sys/fs/cgroup/workloads.slice\n"
)
CONFIG = "/etc/jitprof/jitprofd.conf"


class BareContainer(Container):
    def install(self):
        self.write("/etc/systemd/system/jitprofd.service.d/scope-package.conf", SCOPE)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    checkout = clone(folder / "checkout")
    options = ("-C", checkout, "DEB_BUILD_OPTIONS=noautodbgsym")
    output("env", *options, "dpkg-buildpackage", "--build=binary", "--no-sign")
    shutil.rmtree(checkout)
    return folder


def test_lintian_finds_no_error(packages):
    output("lintian", "--allow-root", "--fail-on=error", *packages.glob("*.changes"))


def test_install_upgrade_and_purge(packages):
    def burns():
        return machine.folded("--comm split").having("main", "burn_50").seconds

    with BareContainer() as machine:
        for package in packages.glob("*.deb"):
            shutil.copy(package, machine.root / "opt")
        machine.run("dpkg --install /opt/*.deb")
        assert machine.output("systemctl is-enabled jitprofd") == "enabled"
        assert machine.property("ActiveState") == "active"
        assert machine.property("ActiveState", "jitprof-push") == "inactive"

        pid = machine.spawn("/opt/split 1")
        machine.run(f"jitprof-attach {pid}")
        machine.await_end(pid)
        assert "burn_50" in machine.output("jitprof-report --tree")
        before, first = burns(), machine.property("MainPID")

        machine.run(
            f"""set -e
            sed -i s/^#frequency=49/frequency=19/ {CONFIG}
            dpkg-deb --raw-extract /opt/jitprof_*.deb /opt/next
            sed -i '/^Version:/s/$/+next/' /opt/next/DEBIAN/control
            dpkg-deb -Znone --build /opt/next /opt/next.deb
            dpkg --install /opt/next.deb"""
        )
        assert machine.property("MainPID") not in (first, "0")
        assert machine.status()["frequency"] == 19
        assert burns() == before > 0.2

        machine.run("dpkg --remove jitprof")
        assert machine.property("ActiveState") == "inactive"
        assert machine.output("find /var/lib/jitprof -type f")

        machine.run("dpkg --purge jitprof libjitprof-dev libjitprof0")
        left = machine.output(
            "find /etc /run /usr/[bs]* /usr/lib /var/lib -name '*jitprof*'"
        ).split()
        assert [path for path in left if "service.d" not in path] == []
