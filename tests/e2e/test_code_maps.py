"""Names of generated code through time, by every way that there is to give them."""

import mmap
import os
import random
import re
import time

import formats
import pytest
from answers import MEMORY_BUDGET, UNNAMED, assert_callees, daemon_memory
from arch import LEAF
from container import KINDS, Container
from fakejit import RW, RX, FakeJit, Jitdump, Library, PerfMap, Socket
from harness import wait_until, workload

SLOT = 16  # bytes that hold a LEAF


def sources(*kinds):
    return pytest.mark.parametrize("source", kinds, ids=lambda kind: kind.__name__.lower())


every_source = sources(Socket, Library, Jitdump, PerfMap)


def run_named(jit, names, name, seconds=0.3, address=None):
    address = jit.emit(address=address)
    names.load(address, name)
    jit.call(seconds, address)
    return address


@every_source
def test_hard_case_address_reused(daemon, source):
    jit = FakeJit(daemon)
    names = source(jit)
    address = run_named(jit, names, b"A", 1)
    run_named(jit, names, b"B", 1, address)
    assert_callees(jit, {"A": 1, "B": 1}, stray=0.02)


def test_hard_case_address_reused_in_a_perf_map_first_seen_afterwards(daemon):
    jit = FakeJit(daemon)
    address, other = jit.emit(), jit.emit()
    jit.call(0.4, address)
    jit.call(0.4, address)
    jit.call(0.4, other)
    lines = [(address, b"A"), (address, b"B"), (other, b"C")]
    PerfMap(jit).write(b"".join(formats.map_line(at, len(LEAF), name) for at, name in lines))
    assert_callees(jit, {"[ambiguous: A or B]": 0.8, "C": 0.4})
    assert daemon.report("--pid", jit.pid, "--counters")["unnamed"]["ambiguous"] > 0


@pytest.mark.parametrize("queried", [False, True], ids=["unqueried", "queried"])
@sources(Jitdump, PerfMap)
def test_hard_case_flushed_only_at_exit(daemon, source, queried):
    jit = FakeJit(daemon)
    names = source(jit)
    first, second = jit.emit(), jit.emit()
    buffered = names.encode(first, b"A") + names.encode(second, b"B")
    jit.call(0.4, first)
    jit.call(0.2, second)
    if queried:
        assert_callees(jit, {UNNAMED: 0.6})
    jit.tell("write", names.fd, data=buffered)
    jit.end()
    assert_callees(jit, {"A": 0.4, "B": 0.2})

    daemon.stop()
    daemon.start()
    assert_callees(jit, {"A": 0.4, "B": 0.2})


def test_a_late_dump_tells_two_owners_of_one_address_apart(daemon):
    jit = FakeJit(daemon)
    dump, address, buffered = Jitdump(jit), jit.emit(), b""
    for name, seconds in ((b"A", 0.4), (b"B", 0.2)):
        buffered += dump.encode(address, name)
        jit.call(seconds, address)
    assert_callees(jit, {UNNAMED: 0.6})
    dump.write(buffered)
    assert_callees(jit, {"A": 0.4, "B": 0.2})


def test_a_late_dump_takes_back_a_stale_name(daemon):
    jit = FakeJit(daemon)
    dump = Jitdump(jit)
    address = run_named(jit, dump, b"A")
    buffered = dump.encode(address, b"B")
    jit.call(0.3, address)
    jit.stacks()
    dump.write(buffered)
    assert_callees(jit, {"A": 0.3, "B": 0.3})


@sources(Socket, Library, Jitdump)
def test_hard_case_move(daemon, source):
    jit = FakeJit(daemon)
    names = source(jit)
    old, new = run_named(jit, names, b"A"), jit.emit()
    names.move(old, new)
    jit.call(0.3, new)
    jit.call(0.2, old)
    assert_callees(jit, {"A": 0.6, UNNAMED: 0.2})


@sources(Socket, Library)
def test_hard_case_unload(daemon, source):
    jit = FakeJit(daemon)
    names = source(jit)
    address = run_named(jit, names, b"A")
    names.unload(address)
    jit.call(0.3, address)
    assert_callees(jit, {"A": 0.3, UNNAMED: 0.3})


def test_hard_case_5_million_map_lines(daemon):
    jit = FakeJit(daemon)
    names = PerfMap(jit)
    arena = jit.map(1000 * SLOT)
    run_named(jit, names, b"start", 0.1)
    line = b"".join(formats.map_line(arena + n * SLOT, SLOT, b"f%d_@" % n) for n in range(1000))

    def memory_after(generations, marker):
        with names.path.open("ab") as file:
            for generation in generations:
                file.write(line.replace(b"@", b"%d" % generation))
        run_named(jit, names, marker.encode(), 0.1)
        wait_until(lambda: marker in jit.callees(), "the whole map has been read")
        return daemon_memory(daemon)

    after_a_tenth = memory_after(range(500), "tenth")
    after_all = memory_after(range(500, 5000), "all")
    jit.call(0.1, jit.emit(address=arena + 7 * SLOT))
    assert "f7_4999" in jit.callees()
    assert after_all <= min(after_a_tenth + 5e6, MEMORY_BUDGET)


@pytest.mark.parametrize("cut", [5, -3])
@sources(Socket, Jitdump, PerfMap)
def test_hard_case_half_written(daemon, source, cut):
    jit = FakeJit(daemon)
    names = source(jit)
    run_named(jit, names, b"first", 0.2)
    address = jit.emit()
    entry = names.encode(address, b"written in two parts")
    names.write(entry[:cut])
    jit.call(0.2, address)
    assert_callees(jit, {"first": 0.2, UNNAMED: 0.2})
    names.write(entry[cut:])
    jit.call(0.2, address)
    assert_callees(jit, {"first": 0.2, "written in two parts": 0.4})


def test_hard_case_untidy_map_lines(daemon):
    spellings = {
        "clean": "{0:x} {1:x} {2}\n",
        "prefixed": "0x{0:x} 0x{1:x} {2}\n",
        "zero padded": "0x{0:016x} 0x{1:016x} {2}\n",
        "space padded": "  {0:16x}   {1:8x}   {2}\n",
        "upper case": "0X{0:X} {1:X} {2}\n",
        "tabs": "{0:x}\t{1:x}\t{2}\n",
        "crlf": "{0:x} {1:x} {2}\r\n",
        "blank lines": "\n\r\n{0:x} {1:x} {2}\n\n",
        "duplicate": "{0:x} {1:x} {2}\n{0:x} {1:x} {2}\n",
        "int  Spaces::in a (name)": "{0:x} {1:x} {2}\n",
    }
    jit = FakeJit(daemon)
    addresses = {name: jit.emit() for name in spellings}
    text = "".join(spellings[name].format(at, len(LEAF), name) for name, at in addresses.items())
    PerfMap(jit).write(text.encode())
    for address in addresses.values():
        jit.call(0.1, address)
    assert_callees(jit, dict.fromkeys(spellings, 0.1))
    assert not counted(daemon, "malformed")


def counted(daemon, word):
    return sum(count for name, count in daemon.status()["events"].items() if word in name)


def test_hard_case_map_of_an_earlier_process_with_the_same_pid(daemon):
    container = Container(daemon, workload("fakejit"))
    same_addresses = ["setarch", "-R", *container.command()]
    earlier = FakeJit(daemon, *same_addresses)
    address = run_named(earlier, PerfMap(earlier), b"stale", 0.2)
    assert_callees(earlier, {"stale": 0.2})
    earlier.end()
    time.sleep(0.05)  # file times are as coarse as the kernel's tick

    jit = FakeJit(daemon, *same_addresses)
    assert (jit.own_pid, jit.emit()) == (earlier.own_pid, address)
    jit.call(0.3, address)
    assert_callees(jit, {UNNAMED: 0.3})
    assert counted(daemon, "stale") == 1

    run_named(jit, PerfMap(jit, flags=0), b"appended")
    jit.call(0.3, address)
    assert_callees(jit, {UNNAMED: 0.6, "appended": 0.3})


@pytest.mark.parametrize("uid", [0, 50001], ids=["root", "user"])
def test_hard_case_map_owned_by_another_user(daemon, uid):
    jit = FakeJit(daemon, uid=uid)
    address = jit.emit()
    planted = daemon.work / "planted"
    planted.write_bytes(formats.map_line(address, len(LEAF), b"planted"))
    os.chown(planted, 50002, 50002)
    planted.rename(f"/tmp/perf-{jit.pid}.map")
    jit.call(0.4, address)
    assert_callees(jit, {UNNAMED: 0.4})
    assert counted(daemon, "foreign") >= 1


@every_source
def test_a_user_names_their_own_code(daemon, source):
    jit = FakeJit(daemon, uid=50001)
    run_named(jit, source(jit), b"A")
    assert_callees(jit, {"A": 0.3})
    assert "A" in daemon.folded("--all", uid=50001).names


@pytest.mark.parametrize("kind", KINDS)
@sources(Jitdump, PerfMap)
def test_hard_case_two_containers_both_pid_1(daemon, source, kind):
    roots = {name: Container(daemon, workload("fakejit"), kind, name) for name in ("one", "two")}
    jits = {name: FakeJit(daemon, "setarch", "-R", *r.command()) for name, r in roots.items()}
    assert [jit.own_pid for jit in jits.values()] == [1, 1]
    addresses = {run_named(jit, source(jit), name.encode()) for name, jit in jits.items()}
    assert len(addresses) == 1
    for name, jit in jits.items():
        assert_callees(jit, {name: 0.3})


@every_source
def test_hard_case_memfd_mapped_writable_and_executable(daemon, source):
    jit = FakeJit(daemon)
    names = source(jit)
    fd = jit.ask("memfd", mmap.PAGESIZE, data=b"doublemapper")
    writable, executable, both = (
        jit.map(protection=protection, flags=mmap.MAP_SHARED, fd=fd)
        for protection in (RW, RX, RW | RX)
    )
    jit.emit(address=writable)
    for address, name in ((executable, b"two views"), (both, b"one view")):
        names.load(address, name)
        jit.call(0.3, address)
    assert_callees(jit, {"two views": 0.3, "one view": 0.3})


@every_source
def test_hard_case_5000_small_executable_mappings(daemon, source):
    jit = FakeJit(daemon)
    names = source(jit)
    addresses = []
    for number in range(5000):
        # The page that is not executable keeps the kernel from merging the mappings.
        address = jit.emit(address=jit.map(2 * mmap.PAGESIZE, RW))
        jit.ask("mprotect", address, mmap.PAGESIZE, RX)
        names.load(address, b"f%d" % number)
        addresses.append(address)
    chosen = [0, 4999, *random.Random(1).sample(range(1, 4999), 4)]
    for number in chosen:
        jit.call(0.1, addresses[number])
    assert_callees(jit, {f"f{number}": 0.1 for number in chosen})


@every_source
def test_hard_case_mprotect_over_announced_code(daemon, source):
    jit = FakeJit(daemon)
    arena = jit.map(3 * mmap.PAGESIZE)
    address = run_named(jit, source(jit), b"A", 0.2, arena + mmap.PAGESIZE)
    for start, size in ((address, mmap.PAGESIZE), (arena, 3 * mmap.PAGESIZE)):
        jit.ask("mprotect", start, size, RW)
        jit.ask("mprotect", start, size, RX)
        jit.call(0.2, address)
    assert_callees(jit, {"A": 0.6})


def test_hard_case_dump_header_claims_tsc(daemon):
    jit = FakeJit(daemon)
    dump = Jitdump(jit, flags=formats.DUMP_FLAG_TSC, timestamp=3 * time.monotonic_ns())
    run_named(jit, dump, b"B", address=run_named(jit, dump, b"A"))
    assert_callees(jit, {"A": 0.3, "B": 0.3})


def test_hard_case_200_000_tiny_functions_in_a_dump(daemon):
    """That the time is linear is for the benchmarks to show."""
    count = 200_000
    jit = FakeJit(daemon)
    dump, arena = Jitdump(jit), jit.map(count * SLOT)
    with dump.path.open("ab") as file:
        file.writelines(dump.encode(arena + n * SLOT, b"tiny%d" % n) for n in range(count))
    chosen = (0, count // 2, count - 1)
    for number in chosen:
        jit.call(0.2, jit.emit(address=arena + number * SLOT))
    assert_callees(jit, {f"tiny{number}": 0.2 for number in chosen})
    assert list(daemon.work.iterdir()) == []
    assert len(list(daemon.dir.rglob("*"))) < 20


@every_source
def test_hard_case_fork_after_announcing(daemon, source):
    jit = FakeJit(daemon)
    names, address = source(jit), jit.emit()
    names.load(address, b"inherited")
    for _ in range(2):
        jit.fork()
        jit.call(0.3, address)
        assert_callees(jit, {"inherited": 0.3})
        jit.end_child()


@every_source
def test_hard_case_exec_under_the_same_pid(daemon, source):
    jit = FakeJit(daemon, "setarch", "-R", workload("fakejit"))
    address = jit.emit()
    source(jit).load(address, b"before exec")
    jit.call(0.3, address)
    time.sleep(0.05)  # file times are as coarse as the kernel's tick
    assert jit.ask("exec") == jit.pid
    assert jit.emit() == address
    jit.call(0.3, address)
    run_named(jit, source(jit), b"after exec")
    assert_callees(jit, {"before exec": 0.3, UNNAMED: 0.3, "after exec": 0.3})


HOSTILE_NAMES = {
    b"bad\xff\xc0utf8": r"bad.+utf8",
    b"semi;colon 1": r"semi\\x3bcolon 1",
    b"new\nline\rreturn": r"new.+line.+return",
    b'</script>"quote\\': r'</script>"quote\\+',
    b"\x1b[31mred\x1b]0;title\x07\xc2\x9b": r".+\[31mred.+title.+",
    b"long" * 1024: r"(long){1024}",
}
VIEWS = ([], ["--tree"], ["--callers"], ["--by", "line"], ["--by", "thread"], ["--by", "process"])
CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@every_source
def test_hard_case_hostile_names_stay_text(daemon, source):
    given = {n: p for n, p in HOSTILE_NAMES.items() if source is not PerfMap or b"\n" not in n}
    jit = FakeJit(daemon)
    names = source(jit)
    jit.ask("write", jit.ask("open", data=b"/proc/self/comm"), data=b"a;\x1b[2J\xff\nb")
    for name in given:
        run_named(jit, names, name, 0.1)

    shown = jit.callees()
    for pattern in given.values():
        assert sum(shown[name] for name in shown if re.fullmatch(pattern, name)) > 0.07, shown
    attached = daemon.command("attach", jit.pid)
    outputs = [attached.stdout, attached.stderr, daemon.command("ctl", "status").stdout]
    outputs.append(daemon.command("report", "--all", "--format", "folded").stdout)
    for view in VIEWS:
        outputs.append(daemon.command("report", "--all", *view).stdout)
        report = daemon.report("--all", *view)
        outputs.extend(entry["name"] for entry in report.get("rows") or report["entries"])
    assert [output for output in outputs if CONTROL_CHARACTER.search(output)] == []
