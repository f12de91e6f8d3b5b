"""The page, in Chromium, on profiles whose numbers are known and on a real one."""

import contextlib
import json
import subprocess

import harness
import pytest
from browser import SHIFT, Browser
from conftest import required

MS = 1_000_000
CPU, OFF_CPU, ALLOC = range(3)
ROOT, DEPTH_LIMIT = 0, 2
ROW = 18  # the height of one, in the flame graph
MAIN = "interpreted:5:main"


def thread(pid, comm, tid, name):
    return [("thread", pid, comm, tid, name)]


def samples(times, *frames, kind=CPU, weight=10 * MS, count=1, end=ROOT):
    return [("sample", ms, kind, weight, count, end, *frames) for ms in times]


def every_10_ms(start, end):
    return range(start, end, 10)


# For six seconds: parse has 3 s, of which 2 are optimized; render 2 s; flush 2 s; and query 1 s.
SCRIPT = [
    *thread(7, "app", 7, "main"),
    *samples(every_10_ms(0, 1000), MAIN, "interpreted:11:parse"),
    *samples(every_10_ms(1000, 3000), MAIN, "optimized:12:parse"),
    *samples(every_10_ms(3000, 4000), MAIN, "baseline:21:render"),
    *samples(every_10_ms(5000, 6000), MAIN, "baseline:22:render", "baseline:21:render"),
    *samples(
        [100, 200, 300], MAIN, "optimized:12:parse", "class:0:Token", kind=ALLOC, weight=1 << 20
    ),
    *samples([400], MAIN, "class:0:Buffer", kind=ALLOC, weight=1 << 20),
    *samples([4000, 5000], MAIN, "native:0:poll", kind=OFF_CPU, weight=500 * MS),
    ("gc", 1500, 30, "scavenge", "allocation failure"),
    ("gc", 4500, 200, "mark-compact", "heap is full"),
    *thread(7, "app", 8, "writer"),
    *samples(every_10_ms(4000, 6000), "native:0:flush"),
    *thread(9, "db", 9, "db"),
    *samples(every_10_ms(0, 1000), "native:0:query", end=DEPTH_LIMIT),
]


def write_profile(path, script):
    lines = "".join("\t".join(map(str, line)) + "\n" for line in script)
    with path.open("wb") as profile:
        text = lines.encode(errors="surrogateescape")
        subprocess.run([harness.workload("scripted")], input=text, stdout=profile, check=True)
    return path


def report(*arguments, check=True):
    argv = harness.strings([harness.program("jitprof-report"), *arguments])
    return subprocess.run(argv, capture_output=True, text=True, check=check)


@pytest.fixture(scope="module")
def browser():
    with contextlib.closing(required(Browser)) as browser:
        yield browser


@pytest.fixture
def known(tmp_path):
    return write_profile(tmp_path / "known.data", SCRIPT)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a report. No page may fetch anything, or meet an error."""
    path = tmp_path / "page.html"

    def show(*arguments):
        report(*arguments, "-o", path)
        browser.open(path)
        return browser

    browser.problems.clear()
    yield show
    browser.evaluate("0")
    assert browser.problems == []
    assert browser.requests == [path.as_uri()] or not path.exists()


def owners(page):
    """Each row's name, self share and total share."""
    return [(row[3], row[0], row[2]) for row in page.table("#rows")]


def box(page, depth, across):
    page.mouse("Moved", "#flame", across, depth * ROW + 8)
    return page.text("#pointed")


def fill(page, depth, across):
    """The name of the colour of a box."""
    return page.element(
        "#flame",
        f"""{{
          const [x, y] = [{across} * it.width, {depth * ROW + 1}];
          const [r, g, b] = it.getContext("2d").getImageData(x, y, 1, 1).data;
          const hex = "#" + ((1 << 24) | (r << 16) | (g << 8) | b).toString(16).slice(1);
          const names = [...document.styleSheets[0].cssRules[0].style];
          return names.find((name) => getComputedStyle(it).getPropertyValue(name) === hex) ?? hex;
        }}""",
    )


def choose(page, select, label):
    page.element(select, "it.focus()")
    labels = page.element(select, "[...it.options].map((option) => option.text)")
    page.press(*["ArrowDown"] * labels.index(label))


def test_it_opens_with_known_numbers_and_zooms(show, known):
    page = show(known)
    assert page.text("#title") == f"Profile of {known}"
    assert (
        "800 samples, 8.0 s of CPU time; 87.5% of stacks complete, 100.0% of frames named"
        in page.text("#figures")
    )
    assert owners(page)[:4] == [
        ("parse", "37.5%", "37.5%"),
        ("render", "25.0%", "25.0%"),
        ("flush", "25.0%", "25.0%"),
        ("query", "12.5%", "12.5%"),
    ]
    assert box(page, 1, 0.5) == "87.5% (7.00 s) · app (pid 7)"
    assert box(page, 2, 0.95) == "12.5% (1.00 s) · [truncated: depth limit]"
    assert (
        box(page, 3, 0.3)
        == "37.5% (3.00 s) · parse · app.js:1 · self 37.5% · optimized 66.7%, interpreted 33.3%"
    )
    assert [fill(page, 3, 0.3), fill(page, 3, 0.6)] == ["--tier-optimized", "--tier-baseline"]

    page.click("#flame", 0.6, 3 * ROW + 8)
    assert page.text("#details h2") == "render"
    assert [row[:3] for row in page.table("#details tbody")] == [
        ["25.0%", "25.0%", "app.js:21"],
        ["", "12.5%", "app.js:22"],
    ]
    assert box(page, 4, 0.45).startswith("12.5% (1.00 s) · render")
    page.click("#unzoom")
    assert "parse" in box(page, 3, 0.3)

    page.click("#invert")
    assert box(page, 1, 0.1).startswith("37.5% (3.00 s) · parse")
    assert box(page, 2, 0.1).startswith("37.5% (3.00 s) · main")
    assert box(page, 3, 0.1) == "37.5% (3.00 s) · app (pid 7)"


def test_searching_sorting_and_themes(show, known):
    page = show(known)
    page.press("/", *"^REN|flu")
    assert page.text("#matched") == "2 names, in 50.0%"
    assert [fill(page, 3, 0.3), fill(page, 3, 0.6)] == ["--dimmed", "--tier-baseline"]
    page.press("Escape", *"[trunc")
    assert owners(page) == [("[truncated: depth limit]", "", "12.5%")]
    page.press("Escape")

    page.click("#headings th:nth-child(3) button")
    assert owners(page)[0] == ("main", "", "62.5%")
    for first in ("[truncated: depth limit]", "render"):
        page.click("#headings th:nth-child(4) button")
        assert owners(page)[0][0] == first

    background = "getComputedStyle(it).backgroundColor"
    light = page.element("body", background)
    page.click("#theme")
    assert page.element("body", background) != light
    assert fill(page, 3, 0.3) == "--tier-optimized"


def test_time_processes_and_threads_filter_it(show, known):
    page = show(known)
    assert "8.00 s of CPU time · 2 GC pauses, 230 ms" in page.text("#moment")
    page.mouse("Moved", "#timeline", 4.6 / 6, 58)
    assert page.text("#moment") == "mark-compact: paused for 200 ms at 4.5 s · heap is full"

    page.drag("#timeline", 3.97 / 6, 2.03 / 6)
    assert page.text("#moment") == "2 s to 4 s: 2.00 s of CPU time"
    assert page.text("#showing") == "200 samples, 2.00 s: 25.0% of the profile"
    assert owners(page)[:2] == [("parse", "50.0%", "50.0%"), ("render", "50.0%", "50.0%")]
    page.click("#whole-time")

    choose(page, "#thread", "writer (tid 8) · 25.0%")
    assert owners(page) == [("flush", "100%", "100%")]
    choose(page, "#process", "db (pid 9) · 12.5%")
    assert owners(page)[0] == ("query", "100%", "100%")
    assert "GC" not in page.text("#moment")
    page.drag("#timeline", 0.5, 0.9)
    assert box(page, 0, 0.5).endswith("no samples")


def test_the_keyboard_reaches_everything(show, known):
    page = show(known)

    def tab_to(selector):
        for _ in range(20):
            page.press("Tab")
            if page.element(selector, "it === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab_to("#timeline")
    page.press(*["ArrowRight"] * 4, modifiers=SHIFT)
    assert page.text("#showing").startswith("100 samples")  # half a second of two processes
    page.press("Escape")

    tab_to("#flame-scroll")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.text("#details h2") == "render"
    assert not page.element("#unzoom", "it.disabled")
    page.press("Escape", "i", "ArrowDown")
    assert "parse" in page.text("#pointed")

    tab_to("#rows tr")
    page.press("ArrowDown", "ArrowDown", "Enter")
    assert page.text("#details h2") == "flush"
    assert "flush" in page.text("#pointed")


def test_other_measures(show, known):
    page = show(known, "--alloc")
    assert "4.0 MiB of allocations" in page.text("#figures").replace("\xa0", " ")
    assert owners(page)[:3] == [
        ("parse", "75.0%", "75.0%"),
        ("main", "25.0%", "100%"),
        ("[new Token]", "", "75.0%"),
    ]
    assert box(page, 4, 0.5).startswith("75.0% (3.00 MiB) · [new Token]")

    page = show(known, "--off-cpu")
    assert "1.00 s of blocked time" in page.text("#moment")
    assert owners(page)[0] == ("poll", "100%", "100%")


def test_options_shape_it(show, known):
    page = show(known, "--focus", "main", "--collapse", "render", "--callers", "--depth", 2)
    assert "Only what passes through main, which is 62.5%" in page.text("#figures")
    assert box(page, 1, 0.9).startswith("40.0% (2.00 s) · render ▸")
    assert "main" in box(page, 2, 0.9)
    assert fill(page, 3, 0.9) == "#000000"

    page = show(known, "--threshold", 30)
    assert [name for name, *_ in owners(page)] == ["parse", "main"]
    assert fill(page, 3, 0.6) == "#000000"
    assert "0 samples" in show(known, "--pid", 1).text("#figures")
    assert report(known, "--format", "html", "--by", "tier", check=False).returncode == 2


def test_old_history_is_by_the_minute(show, tmp_path):
    minutes = range(0, 30 * 60_000, 60_000)
    script = [*thread(7, "app", 7, "app"), *samples(minutes, MAIN, weight=30_000 * MS, count=1500)]
    page = show(write_profile(tmp_path / "old.data", script))
    assert page.text("#showing").startswith("45,000 samples, 15.0 min")
    assert page.text("#peak") == "peak 0.5 CPUs"


def test_hostile_names_stay_text(show, tmp_path):
    markup = "</script><img src=x onerror=alert(1)><!--&amp;@SCRIPT@"
    names = {
        markup: markup,
        "bad\udcff\udcc0": "bad\ufffd\ufffd",
        '\x1b[31m"\\\u202e': '\\x1b[31m"\\\\u202e',
        "é" * 2048: "é" * 2048,
        "__proto__": "__proto__",
    }
    script = [*thread(7, markup, 7, markup), ("gc", 0, 900, markup, markup)]
    for i, name in enumerate(names):
        script += samples(every_10_ms(0, 1000 - 100 * i), f"optimized:3:{name}")
    page = show(write_profile(tmp_path / "<img src=y>.data", script))

    assert [row[3] for row in page.table("#rows", "title")] == list(names.values())
    page.click("#rows tr")
    assert page.text("#details h2") == markup
    assert page.text("#title").endswith("<img src=y>.data")
    assert page.text("#process option:last-child").startswith(markup)
    page.mouse("Moved", "#timeline", 0.5, 58)
    assert page.text("#moment").startswith(markup)
    page.click("#rows tr:nth-child(4)")
    assert page.evaluate("[document.images.length, document.body.scrollWidth <= innerWidth]") == [
        0,
        True,
    ]

    # The policy is a second line of defence.
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    assert any("Content Security Policy" in problem for problem in page.problems)
    page.problems.clear()
    page.requests[1:] = []


def test_a_comparison_is_red_and_blue(show, tmp_path):
    def profile(name, **counts):
        script = thread(7, "app", 7, "app")
        for function, n in {"a": 30_000, "b": 29_000, "c": 28_000, **counts}.items():
            script += samples([0], MAIN, f"optimized:2:{function}", weight=n * MS, count=n)
        return write_profile(tmp_path / name, script)

    before = profile("before", parse=50_000, gone=8000, steady=20_000)
    after = profile("after", parse=55_000, steady=20_100)
    page = show(after, "--diff", before, "--diff-scale", 1)
    assert f"Baseline: {before}" in page.text("#figures")
    assert page.table("#rows")[:2] == [
        ["+10.0%", "50.0 s", "55.0 s", "+10.0%", "parse", "app.js:1"],
        ["gone", "8.00 s", "", "gone", "gone", "app.js:1"],
    ]
    assert [fill(page, 3, x) for x in (0.3, 0.9, 0.99)] == ["--more", "--tier-none", "--less"]
    assert "steady · app.js:1 · total 20.0 s → 20.1 s (~ +0.5%, noise ±" in box(page, 3, 0.9)
    page.click("#flame", 0.3, 3 * ROW + 8)
    assert "Self 50.0 s → 55.0 s (+10.0%" in page.text("#details")

    page = show(profile("again", parse=50_100, gone=7950, steady=19_900), "--diff", before)
    assert "No difference is beyond sampling noise" in page.text("#figures")
    assert {fill(page, 3, x) for x in (0.25, 0.9, 0.99)} == {"--tier-none"}


def test_a_real_profile_has_the_totals_of_json(show, daemon, runtime):
    script = "let a = []; for (let i = 0; i < 2e5; i++) a[i % 999] = JSON.stringify({i}).split('')"
    node = runtime("node22", "node")
    daemon.run(harness.program("jitprof-run"), "--gc", "-o", "node.data", "--", node, "-e", script)
    arguments = (daemon.work / "node.data", "--native", "all", "--no-collapse", "--no-debug-info")
    flat = json.loads(report(*arguments, "--format", "json").stdout)
    pauses = json.loads(report(arguments[0], "--gc", "--format", "json").stdout)["collections"]

    page = show(*arguments)
    page.evaluate("while (!more.hidden) more.click()")
    shown = [
        (name, *(int(weight.removesuffix(" ns").replace(",", "")) for weight in (own, total)))
        for own, _, total, name, *_ in page.table("#rows", "title")
        if not name.startswith("[truncated")
    ]
    rows = [
        (row.get("full_name", row["name"]), row["self_ns"], row["total_ns"]) for row in flat["rows"]
    ]
    assert len(rows) > 50
    assert sorted(shown) == sorted(rows)
    assert page.text("#showing").startswith(f"{flat['samples']:,} samples")
    assert f" {len(pauses)} GC pauses" in page.text("#moment")
