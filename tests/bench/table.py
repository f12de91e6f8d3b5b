"""A benchmark's figures, and their table: the median and the spread of each, beside its target."""

import statistics
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

OURS = "jitprof"


@dataclass(frozen=True)
class Row:
    """A figure, and the bound that its median has to keep in the column `judged`, if it has one."""

    label: str
    at_most: float | None = None
    at_least: float | None = None
    judged: str = OURS


# One repeat's figures: each row with its values by column. A row without values is a heading.
Figures = Iterator[tuple[Row, Mapping[str, float]]]
Columns = dict[str, list[float]]


def shares(values: Mapping[str, float]) -> dict[str, float]:
    """jitprof's value in percent of each of the others."""
    others = {name: value for name, value in values.items() if name != OURS and value > 0}
    return {name: 100 * values[OURS] / value for name, value in others.items()}


def spread(values: list[float]) -> str:
    if not values:
        return ""
    median = statistics.median(values)
    digits = sum(0 < abs(median) < limit for limit in (100, 10, 0.1))
    text = f"{median:.{digits}f}"
    return f"{text} ({min(values):.{digits}f}..{max(values):.{digits}f})" if values[1:] else text


def verdict(row: Row, columns: Columns) -> tuple[str, bool]:
    """The target in words, and whether it is met."""
    if row.judged != OURS and row.judged not in columns:
        return f"none: {row.judged} had no measurable cost", True
    if row.at_most is not None:
        target, met = f"≤ {row.at_most}", statistics.median(columns[row.judged]) <= row.at_most
    elif row.at_least is not None:
        target, met = f"≥ {row.at_least}", statistics.median(columns[row.judged]) >= row.at_least
    else:
        return "", True
    return target + ("" if row.judged == OURS else f" of {row.judged}") + " MISSED" * (not met), met


def show(repeats: Iterable[Figures]) -> bool:
    """Prints the table, and returns whether every target is met."""
    rows: dict[tuple[int, Row], Columns] = {}
    for figures in repeats:
        for place, (row, values) in enumerate(figures):
            columns = rows.setdefault((place, row), {})
            for name, value in values.items():
                columns.setdefault(name, []).append(value)

    names = list(dict.fromkeys(name for columns in rows.values() for name in columns))
    lines, all_met = [["", *names, "target"]], True
    for (_, row), columns in rows.items():
        target, met = verdict(row, columns)
        lines.append([row.label, *(spread(columns.get(name, [])) for name in names), target])
        all_met &= met
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for label, *cells, target in lines:
        figures_text = "  ".join(map(str.rjust, cells, widths[1:]))
        print(f"  {label:<{widths[0]}}  {figures_text}  {target}".rstrip(), flush=True)
    return all_met
