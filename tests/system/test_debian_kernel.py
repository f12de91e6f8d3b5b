"""The unmodified unit, sampling a whole machine that has Debian's 6.1 kernel and settings."""

import json

import pytest
from harness import wait_until

# An emulated CPU takes too long over a sample for the usual rate of a recording.
ATTACH = "jitprof-attach -F 99"
USER = 1234
AS_USER = f"setpriv --reuid={USER} --regid={USER}"
AS_NOBODY = "setpriv --reuid=nobody --regid=nogroup"
SOON = "date --date '+2 seconds' '+%F %T'"
READ_ZEROS = "dd if=/dev/zero of=/dev/null bs=1M"


def complete_share(report):
    return 100 * report["complete_samples"] / report["samples"]


def test_kernel_and_daemon_have_their_defaults(guest):
    status = guest.status()

    assert guest.output("uname -r").startswith("6.1.")
    assert guest.output("sysctl -n kernel.perf_event_paranoid") == "3"
    assert (status["frequency"], status["depth"], status["store_size"]) == (49, 2048, 1 << 30)


def test_native_stacks(guest):
    pid = guest.spawn("/opt/split 6")
    guest.await_end(pid)

    stacks = guest.folded(f"--pid {pid} --comm split")
    burning = stacks.having("run_rounds")
    assert burning.seconds > 3
    descent = ("main", *("descend_a", "descend_b", "descend_c") * 20, "run_rounds")
    assert burning.share(lambda stack: stack.frames[0] == "_start" and stack.has(*descent)) == 100
    assert burning.seconds > 0.95 * stacks.seconds
    # There are only 300 samples; the end-to-end tests hold the split to two points.
    assert stacks.split("burn_50", "burn_30", "burn_20") == pytest.approx([50, 30, 20], abs=10)


def test_scopes_and_labels(guest):
    guest.run("/opt/scoped-static stay 1")

    assert guest.folded("--label set=once").having("[scope: once]").seconds > 0.5


def test_node_stacks(guest):
    pid = guest.spawn("node --perf-prof --interpreted-frames-native-stack /opt/split.js 900")
    # Emulated, Node's unwind table takes longer to load than its first samples are held for.
    loaded = f"jitprof-report --pid {pid} --since -5s --format folded | grep -q ';_start;.*;burn20'"
    guest.run(f"until sleep 5; {loaded}; do :; done")
    guest.run(f"{ATTACH} -d 8 {pid}")

    report = guest.report("")
    assert report["samples"] > 300
    assert complete_share(report) >= 99
    rows = {row["name"]: row for row in report["rows"]}
    burners = [rows[name] for name in ("burn50", "burn30", "burn20")]
    assert {row["script"] for row in burners} == {"/opt/split.js"}
    total = sum(row["total_ns"] for row in burners)
    shares = [100 * row["total_ns"] / total for row in burners]
    assert shares == pytest.approx([50, 30, 20], abs=10)


def test_user_sees_own_process_without_kernel_names(guest):
    guest.run(f"useradd --uid {USER} user")
    pid = guest.spawn(READ_ZEROS, f"--uid={USER}")

    guest.run(f"{AS_USER} --clear-groups {ATTACH} -d 2 {pid}")

    own = guest.folded("", f"{AS_USER} --clear-groups")
    assert own.share(lambda stack: stack.frames[-1] == "[kernel]") > 50
    assert all(stack.frames.count("[kernel]") <= 1 for stack in own)
    assert "vfs_read" not in own.names
    assert "vfs_read" in guest.folded(f"--pid {pid}").names
    assert "vfs_read" in guest.folded(f"--pid {pid}", f"{AS_NOBODY} --groups=jitprof").names
    stranger = f"{AS_NOBODY} --clear-groups"
    assert guest.run(f"{stranger} jitprof-report --pid {pid} --format folded", False).stdout == ""
    assert guest.run(f"{stranger} {ATTACH} {pid}", check=False).returncode == 1


def test_present_stacks(guest):
    pid = guest.spawn("/opt/waiters spin")
    guest.run(f"until grep -q spinner /proc/{pid}/task/*/comm; do sleep 0.1; done")

    # Emulated, the binaries may take longer to load than the command waits for them.
    guest.run(f"for i in 1 2 3 4 5; do jitprof-ctl stack {pid} | grep -q _start && break; done; :")
    threads = json.loads(guest.output(f"jitprof-ctl stack {pid} --format json"))["threads"]
    guest.run(f"kill {pid}")

    names = {thread["name"]: [frame["name"] for frame in thread["frames"]] for thread in threads}
    assert [thread["end"] for thread in threads] == ["root"] * 4
    assert {"futex_wait", "wait_for_lock"} <= set(names["locker"])
    assert "keep_spinning" in names["spinner"]


def test_collections_under_the_installed_unit(guest):
    script = "gc(); gc()"

    log = guest.output(
        f"jitprof-run -F 99 --gc -o /tmp/gc.data -- node --expose-gc --trace-gc -e '{script}'"
    )

    report = json.loads(guest.output("jitprof-report --gc --format json /tmp/gc.data"))
    assert len(report["collections"]) == len(log.splitlines()) >= 2
    assert report["collections"][-1]["heap_after_bytes"] > 0
    assert report["samples"] == len(report["collections"])


def test_off_cpu(guest):
    pid = guest.spawn("/opt/blocking deadlock")
    # Emulated, loading the programs and binaries may take longer than the command waits.
    guest.run(" || ".join([f"{ATTACH} --off-cpu {pid}"] * 3))
    guest.run("until jitprof-report --off-cpu --format folded | grep -q embrace; do sleep 1; done")

    run = "jitprof-run -F 99 --off-cpu -o /tmp/off.data -- /opt/blocking known </dev/null | tail -1"
    answers = json.loads(guest.output(run))
    guest.run(f"jitprof-ctl detach {pid}; kill {pid}")

    stacks = guest.folded("/tmp/off.data --off-cpu")
    measured = {name: stacks.having(name, "do_syscall_64").seconds for name in answers}
    assert measured == pytest.approx(answers, rel=0.1)
    assert not any("bpf" in name for name in stacks.names)


def test_missing_btf_is_explained(guest):
    hidden = "mount -t tmpfs tmpfs /sys/kernel/btf; exec jitprofd --session-dir /tmp/no-btf"

    failed = guest.run(f"timeout 120 unshare --mount sh -ec '{hidden}'", check=False)

    assert failed.returncode == 1
    assert "CONFIG_DEBUG_INFO_BTF" in failed.stderr


def test_history_survives_a_reboot(guest):
    guest.await_end(guest.spawn("/opt/split 2"))
    before = guest.folded("--comm split").seconds
    guest.run("systemctl enable jitprofd")

    guest.reboot()

    guest.run("systemctl is-system-running --wait; systemctl is-active jitprofd")
    assert guest.folded("--comm split").seconds == pytest.approx(before)
    assert before > 1


def spin_on(guest, cpu):
    """The CPU time that is recorded of half a second, on one CPU."""
    pid = guest.output(f"taskset -c {cpu} /opt/split 0.5 & echo $!; wait")
    return guest.folded(f"--pid {pid}").seconds


def test_a_cpu_that_comes_online_is_sampled(guest):
    switch = "/sys/devices/system/cpu/cpu1/online"

    def await_return(count):
        wait_until(lambda: guest.status()["events"]["cpus_sampled_late"] == count, "it is back")
        assert spin_on(guest, 1) > 0.25

    guest.run(f"echo 0 >{switch}; systemctl restart jitprofd; echo 1 >{switch}")
    await_return(1)
    # So briefly that it is never seen to be offline.
    guest.run(f"echo 0 >{switch}; echo 1 >{switch}")
    await_return(2)


@pytest.mark.parametrize("step", ["+2 hours", "-1 hour"])
def test_a_clock_step(guest, step):
    def seconds(selection):
        return guest.folded(f"--comm split {selection}").seconds

    spin_on(guest, 0)
    before = seconds("--since -1d")
    guest.run(f"date --set '{step}'")
    start = guest.output("date '+%F %T'")
    assert spin_on(guest, 0) > 0.25

    lately = seconds(f"--since '{start}' --until '{guest.output(SOON)}'")
    assert 0.25 < lately == pytest.approx(seconds("--since -1d") - before, abs=0.01)
