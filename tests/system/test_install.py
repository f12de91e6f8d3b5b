"""`meson install`, from a clone, into a prefix that nothing searches."""

import json
import subprocess

import harness
import pytest
from roots import clone, output
from stacks import Stacks


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    build = clone(folder / "checkout") / "build"
    output(
        "meson", "setup", f"--prefix={folder / 'prefix'}", "--buildtype=plain", build, build.parent
    )
    output("meson", "install", "-C", build)
    return build


@pytest.fixture
def prefix(build):
    return build.parents[1] / "prefix"


def test_nothing_lands_outside_the_prefix(build, prefix):
    installed = json.loads(output("meson", "introspect", "--installed", build)).values()

    assert f"{prefix}/lib/systemd/system/jitprofd.service" in installed
    assert [path for path in installed if not path.startswith(f"{prefix}/")] == []


def test_commands_work_with_the_checkout_gone(build, prefix, tmp_path):
    def run(name, *arguments):
        argv = [prefix / "bin" / name, *arguments]
        options = {"cwd": tmp_path, "env": {"JITPROF_SESSION_DIR": str(tmp_path / "none")}}
        return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True, **options).stdout

    away = build.parent.rename(build.parent.with_name("away"))
    try:
        run("jitprof-run", "--", harness.workload("split"), "0.5")
        stacks = Stacks.parse(run("jitprof-report", "--format", "folded"))
    finally:
        away.rename(build.parent)

    assert stacks.having("main", "burn_50").seconds == pytest.approx(0.25, abs=0.1)


def test_reinstalling_keeps_the_config(build, prefix):
    config = prefix / "etc/jitprof/jitprofd.conf"
    edited = config.read_text().replace("#frequency=49", "frequency=19")
    assert "\nfrequency=19" in edited
    config.write_text(edited)

    output("meson", "install", "-C", build)

    assert config.read_text() == edited
