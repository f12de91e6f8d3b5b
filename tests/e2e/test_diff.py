"""--diff and merging, on real recordings of programs with a planted regression."""

import socket

from harness import WORKLOAD_SOURCES, program, workload

FREQUENCY = 9999


def record(session, name, *argv):
    session.run(program("jitprof-run"), "-F", FREQUENCY, "-o", name, "--", *argv)


def check(session, *focus):
    """`same` is a longer run of what `base` is, and `slow` has a tenth more in `parse`."""
    for view in ([], ["--tree"]):
        text = session.command("report", "same", "--diff", "base", *focus, *view).stdout
        assert "No difference is beyond sampling noise" in text, text

    rows = session.report("slow", "--diff", "same", *focus)["rows"]
    first = rows[0]
    assert (first["name"], first["verdict"]) == ("parse", "more"), rows[:3]
    total = first["total"]
    assert 0.06 < total["change_ns"] / (total["current_ns"] - total["change_ns"]) < 0.14
    assert not [row for row in rows if row["verdict"] == "less"]
    return first


def test_native(idle):
    for name, seconds, extra in (("base", 1, 0), ("same", 1.5, 0), ("slow", 1.5, 10)):
        record(idle, name, workload("regress"), seconds, extra)
    assert check(idle)["match"] == "same"

    idle.command("ctl", "dump", "--all", "-o", "all")
    merged = idle.report("base", "all", "slow", "base")
    assert merged["cpu_ns"] == idle.report("all")["cpu_ns"]
    assert merged["covered"].endswith(f"from host {socket.gethostname()}")


def test_node_with_another_path_and_moved_lines(idle, runtime):
    node, script = runtime("node24", "node"), WORKLOAD_SOURCES / "regress.js"
    edited = idle.work / "regress.js"
    edited.write_text("\n" * 7 + script.read_text())
    record(idle, "base", node, script, 1.5, 0)
    record(idle, "same", node, script, 1.8, 0)
    record(idle, "slow", node, edited, 1.8, 10)

    # Node's start really does differ between runs, and is no longer in a longer one.
    first = check(idle, "--focus", "executeUserEntryPoint")
    assert (first["match"], first["line"] - first["was"]["line"]) == ("moved", 7)
