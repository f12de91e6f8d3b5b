"""The manual's links lead somewhere, and its walk-through does what it says."""

import re
import subprocess
from pathlib import Path

from answers import row_named
from harness import SOURCE_DIR, built, strings

README = SOURCE_DIR / "README.md"
PAGES = [README, *sorted((SOURCE_DIR / "docs").rglob("*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    """Those within the project, each as a file and an anchor, which may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def test_every_link_resolves() -> None:
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_page_is_linked_from_an_index() -> None:
    indexes = README, SOURCE_DIR / "docs/runtimes.md"
    assert set(PAGES) - {target for index in indexes for target, _ in links(index)} == {README}


def test_the_walk_through_of_a_jit(daemon) -> None:
    page = (SOURCE_DIR / "docs/instrumenting-a-jit.md").read_text()
    first, *steps = re.findall(r"```c\n(.*?)```", page, re.S)
    source = first.replace("/* The later steps go here. */", "".join(steps))
    jit = daemon.work / "jit"
    build = ["cc", "-o", jit, f"-I{SOURCE_DIR}/include", "-xc", "-", "-xnone"]
    subprocess.run(
        strings([*build, built("agents/libjitprof.a")]), input=source, text=True, check=True
    )

    selection = "--pid", daemon.run(jit).pid, "--label", "tenant=acme"
    stacks = daemon.folded(*selection).having("sum (sum.toy:1)")
    assert stacks.share(lambda s: s.frames[:2] == ("[scope: checkout]", "_start")) >= 99, stacks
    (remark,) = row_named(daemon.report(*selection, "--tiers"), "sum")["remarks"]
    assert remark == {"kind": "deoptimized", "reason": "integer overflow", "count": 1}
