"""The installed unit, driven by a real systemctl in a container."""

import json
import re
import shutil

import harness
import pyroscope
import pytest

NODE = "node --perf-prof --interpreted-frames-native-stack"
CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_CHECKPOINT_RESTORE = 2, 19, 40


def engine_of(container):
    return int(container.output(f"pgrep --parent {container.property('MainPID')}"))


def process_status(container, pid):
    return dict(re.findall(r"(\w+):\t(.*)", container.output(f"cat /proc/{pid}/status")))


def profile_split(container):
    pid = container.spawn("/opt/split 1")
    container.await_end(pid)
    return pid


def test_tree_of_the_typescript_compiler(container):
    shutil.copytree(harness.from_environment("JITPROF_TYPESCRIPT"), container.root / "opt/ts")
    container.write("/opt/main.ts", "export const answer: number = 42;\n")
    compile_it = "/opt/ts/lib/tsc.js --noEmit --target es2022 /opt/main.ts"
    pid = container.spawn(f"{NODE} {compile_it}")

    attached = container.run(f"jitprof-attach {pid}")
    container.await_end(pid)

    assert "node" in (attached.stdout + attached.stderr).lower()
    assert "executeCommandLine" in container.output("jitprof-report --tree")
    tree = container.report("--tree --threshold 0")
    tiers = {tier for node in tree["nodes"] for tier in node["tiers"]}
    assert tiers >= {"interpreted", "optimized", "native", "kernel"}
    assert tree["complete_samples"] >= 0.99 * tree["samples"] > 500

    def passes_through(stack, *names):
        plain = iter(frame.split(" (")[0].split("(")[0] for frame in stack.frames)
        return all(name in plain for name in names)

    stacks = container.folded("")
    chain = ("_start", "node::Start", "executeCommandLine")
    assert stacks.share(lambda s: passes_through(s, *chain, "createProgram", "parseList")) > 2
    assert stacks.share(lambda s: passes_through(s, *chain, "checkSourceFile")) > 10
    assert stacks.share(lambda s: passes_through(s, *chain, "asm_exc_page_fault")) > 0


def test_privileges_after_start(container):
    monitor = process_status(container, container.property("MainPID"))
    engine = process_status(container, engine_of(container))

    kept = 1 << CAP_DAC_READ_SEARCH | 1 << CAP_SYS_PTRACE | 1 << CAP_CHECKPOINT_RESTORE
    for_probes = 1 << 21 | 1 << 38 | 1 << 39  # SYS_ADMIN, PERFMON and BPF
    assert int(monitor["CapEff"], 16) == kept
    assert int(monitor["CapPrm"], 16) == kept | for_probes
    assert [int(engine[name], 16) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
    assert engine["Uid"].split() == [container.output("id -u jitprofd")] * 4
    assert engine["NoNewPrivs"] == "1"
    assert container.output("stat -c '%U %a' /var/lib/jitprof") == "root 700"


def test_unit_is_valid_and_hardened(container):
    assert container.output("systemd-analyze verify --man=no jitprofd.service 2>&1") == ""
    # In tenths of a point of exposure; a unit with no hardening has 96.
    container.run("systemd-analyze security --threshold=30 jitprofd")


def test_push_unit_is_hardened_and_has_no_default_address(container):
    assert container.output("systemd-analyze verify --man=no jitprof-push.service 2>&1") == ""
    container.run("systemd-analyze security --threshold=20 jitprof-push")

    container.run("systemctl start jitprof-push")

    harness.wait_until(
        lambda: container.property("SubState", "jitprof-push") == "failed", "it ends"
    )
    assert container.property("ExecMainStatus", "jitprof-push") == "2"


def test_push_unit_sends_everyones_samples_without_privilege(container):
    config = "/usr/local/etc/jitprof/push"
    shutil.copy(harness.WORKLOAD_SOURCES / "receiver.js", container.root / "opt")
    container.run("systemd-run --unit=workload-receiver node /opt/receiver.js 4040 /opt/received")
    container.write(
        f"{config}.conf", "OPTIONS=--url http://127.0.0.1:4040 --interval 1 --delay 0\n"
    )
    container.run(f"umask 077; echo token=s3cret >{config}.credentials")
    container.run("systemctl start jitprof-push")
    harness.wait_until(lambda: container.run("ls /var/lib/jitprof-push/").stdout, "it has started")
    status = process_status(container, container.property("MainPID", "jitprof-push"))

    pid = container.spawn("/opt/split 0.4", "--uid=nobody")
    container.run("systemctl restart jitprof-push")
    container.await_end(pid)

    def received():
        weight = 0
        for file in container.root.glob("opt/received/*.json"):
            request = json.loads(file.read_text())
            assert request["authorization"] == "Bearer s3cret"
            for series in pyroscope.parse_request(bytes.fromhex(request["body"])):
                assert series.labels["unit"].startswith("workload-")
                weight += sum(sample.weight for sample in series.samples if "main" in sample.frames)
        return weight

    rows = container.report(f"--pid {pid} --no-debug-info")["rows"]
    [total] = (row["total_ns"] for row in rows if row["name"] == "main")
    harness.wait_until(lambda: received() >= total, "all is sent")
    container.run("systemctl stop jitprof-push")

    assert received() == total > 2e8
    assert "0" not in status["Uid"].split()
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1")
    assert container.property("Result", "jitprof-push") == "success"
    assert "s3cret" not in container.output("journalctl --unit=jitprof-push")


def test_restart_keeps_history(container):
    pid = profile_split(container)

    container.run("systemctl restart jitprofd")

    assert container.folded(f"--pid {pid}").having("main").seconds == pytest.approx(1, abs=0.3)


def test_config_file_is_read(container):
    config = "/usr/local/etc/jitprof/jitprofd.conf"
    container.run(f"printf 'frequency=97\\ndepth=100\\nstore-size=64M\\n' >>{config}")
    container.run(f"systemctl restart jitprofd; sed -i '3,$d' {config}")
    status = container.status()
    container.run("systemctl stop jitprofd")

    assert (status["frequency"], status["depth"], status["store_size"]) == (97, 100, 64 << 20)


@pytest.mark.parametrize("victim", ["monitor", "engine"])
def test_crash_restarts_the_service(container, victim):
    monitor, engine = container.property("MainPID"), engine_of(container)

    container.run(f"kill -KILL {monitor if victim == 'monitor' else engine}")

    await_restart(container, monitor, engine)


def test_watchdog_replaces_a_hung_engine(container):
    drop_in = "/etc/systemd/system/jitprofd.service.d/watchdog.conf"
    container.write(drop_in, "[Service]\nWatchdogSec=3s\n")
    container.run("systemctl daemon-reload; systemctl restart jitprofd")
    monitor, engine = container.property("MainPID"), engine_of(container)
    container.run("sleep 5")
    assert container.property("MainPID") == monitor, "a healthy engine pets the watchdog"

    container.run(f"kill -STOP {engine}")

    await_restart(container, monitor, engine)
    assert "Watchdog timeout" in container.journal()
    container.run(f"rm {drop_in}; systemctl daemon-reload; systemctl stop jitprofd")


def await_restart(container, monitor, engine):
    container.await_end(monitor)
    container.await_end(engine)
    harness.wait_until(lambda: container.property("SubState") == "running", "the service is back")
    assert container.folded(f"--pid {profile_split(container)}").having("main").seconds > 0.5


def test_shutdown_stays_stopped(container):
    container.run("jitprof-ctl shutdown")
    harness.wait_until(lambda: container.property("SubState") == "dead", "the service has stopped")

    for command in ("jitprof-ctl status", "jitprof-report", "jitprof-attach 1"):
        refused = container.run(command, check=False)
        assert refused.returncode == 1
        assert "systemctl start jitprofd" in refused.stderr
    container.run("sleep 2")  # longer than RestartSec
    assert (container.property("SubState"), container.property("Result")) == ("dead", "success")
