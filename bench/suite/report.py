"""Turns a run's samples into rows with ratios and verdicts, and those into tables."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .target import PEERS, STORES
from .workloads import UNITS, WITH_GOALS

Samples = dict[str, dict[str, list[float | None]]]  # by row and side, one for each round

DISTRIBUTED = ("moosefs", "glusterfs", "seaweedfs")
SYNCING = ("glusterfs",)  # the others answer fsync before the data is on the disk
STREAMS = ("seq-write", "seq-read", "image-copy", "image-read")
SMALL_FILES = ("small-copy", "small-read", "list", "small-delete")
QUERY_KINDS = {"common": ("a common word", 10), "pair": ("two common words", 10),
               "rare": ("a rare word", 1), "apart": ("two common words that seldom meet", 1)}
STATES = {"all": ("ten times the rows", "tenth"), "copying": ("while cp loads files", "all"),
          "importing": ("while import loads records", "all")}


@dataclass
class Row:
    """`figure` is regionfs's. The goal is on its ratio to `other`, or on the figure itself if there is none."""

    section: str
    name: str
    unit: str
    figure: float | None
    against: str = ""
    other: float | None = None
    least: float | None = None
    most: float | None = None
    is_time: bool = False  # then the ratio says how many times as fast regionfs is

    @property
    def ratio(self) -> float | None:
        if self.figure and self.other:
            return self.other / self.figure if self.is_time else self.figure / self.other
        return None

    @property
    def is_met(self) -> bool | None:
        """None without a goal, or without the figures to judge it."""
        judged = self.ratio if self.against else self.figure
        if not judged:
            return None
        return judged >= self.least if self.least else judged <= self.most if self.most else None

    def cells(self) -> list[str]:
        unit = "×" if self.against else f" {self.unit}"
        goal = f"≥ {self.least}{unit}" if self.least else f"≤ {self.most}{unit}" if self.most else ""
        verdict = {True: "met", False: "**missed**", None: "not measured" if goal else ""}[self.is_met]
        return [self.name, f"{number(self.figure)} {self.unit}",
                f"{self.against}: {number(self.other)}" if self.against else "",
                f"{self.ratio:.2f}×" if self.ratio else "", goal, verdict]


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Figures:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def of(self, row: str, side: str, summary: Callable[..., float] = statistics.median) -> float | None:
        """None if it was not measured, or if any round failed."""
        values = self.samples.get(row, {}).get(side)
        return summary(values) if values and None not in values else None

    def has_failed(self, row: str, side: str) -> bool:
        return None in self.samples.get(row, {}).get(side, [])

    def best(self, row: str, sides: Sequence[str]) -> tuple[str, float | None]:
        """There is no best if one has failed, since that might have been the one."""
        if any(self.has_failed(row, side) for side in sides):
            return "a peer failed", None
        name = max(sides, key=lambda side: self.of(row, side) or 0)
        return (name, self.of(row, name)) if self.of(row, name) else ("best peer", None)


def file_rows(figures: Figures) -> Iterator[Row]:
    for name in WITH_GOALS:
        mine = "Embedded", name, UNITS[name], figures.of(name, "embedded")
        if name in STREAMS:
            yield Row(*mine, "native", figures.of(name, "native"), least=0.8)
        yield Row(*mine, "bindfs", figures.of(name, "bindfs"), least=1.5 if name in SMALL_FILES else 1.0)
        if name in ("seq-read", "image-read"):
            yield Row("Embedded", f"{name}, reading 128 KiB ahead", UNITS[name], figures.of(name, "128k-ahead"),
                      "bindfs", figures.of(name, "bindfs"))
        if name in ("small-read", "list"):
            yield Row("Embedded", f"{name}, after a remount", UNITS[name], figures.of(name, "remounted"),
                      "bindfs", figures.of(name, "bindfs"))
    for name in WITH_GOALS:
        peers, least = (SYNCING, 1.0) if name == "fsync-4k" else (DISTRIBUTED, 1.5)
        yield Row("Cluster", name, UNITS[name], figures.of(name, "cluster"), *figures.best(name, peers), least)


def search_rows(figures: Figures) -> Iterator[Row]:
    for kind, (name, least) in QUERY_KINDS.items():
        yield Row("Search", f"{name}, median", "ms", figures.of(f"search-{kind}", "embedded"),
                  "FTS5", figures.of(f"search-{kind}", "fts5"), least, is_time=True)
        yield Row("Search", f"{name}, 99th percentile", "ms", figures.of(f"search-{kind}-p99", "embedded"), most=10)
    yield Row("Search", "a common word, before the re-rank", "ms", figures.of("search-unranked", "embedded"))
    yield Row("Search", "import", "records/s", figures.of("import", "embedded"),
              "FTS5", figures.of("import", "fts5"), least=0.5)
    yield Row("Search", "re-rank", "records/s", figures.of("rerank", "embedded"))


def growth_rows(figures: Figures) -> Iterator[Row]:
    for state, (name, before) in STATES.items():
        for call in "stat", "open", "search":
            yield Row("Growth", f"{call}, {name}", "ms", figures.of(f"growth-{call}", state),
                      "before", figures.of(f"growth-{call}", before), most=1.5)
    # A time that does not grow still varies, so this allows a tenth.
    yield Row("Growth", "mount, ten times the rows", "ms", figures.of("growth-mount", "all"),
              "before", figures.of("growth-mount", "tenth"), most=1.1)
    for part, name in ("files", "file workloads"), ("registry", "import, re-rank and search"):
        yield Row("Memory", f"peak memory, {name}", "MiB", figures.of(f"memory-{part}", "embedded", max), most=512)


def split_rows(figures: Figures) -> Iterator[Row]:
    for tree in "small", "image":
        yield Row("Splits", f"{tree}-copy while regions split", UNITS[f"{tree}-copy"],
                  figures.of(f"splits-{tree}", "splitting"), "one region", figures.of(f"splits-{tree}", "whole"), 0.95)
        yield Row("Splits", f"when {tree}-copy ends", "regions", figures.of(f"regions-{tree}", "splitting"))


def rows_of(samples: Samples) -> list[Row]:
    """Those of the sections that the run has tried."""
    def rows(of: Samples) -> list[Row]:
        return [row for make in (file_rows, search_rows, growth_rows, split_rows) for row in make(Figures(of))]

    tried: Samples = {row: dict.fromkeys(sides, [1]) for row, sides in samples.items()}
    sections = {row.section for row in rows(tried) if row.figure}
    return [row for row in rows(samples) if row.section in sections]


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)


def goals_table(samples: Samples) -> str:
    lines, section = [["", "regionfs", "against", "ratio", "goal", ""]], None
    for row in rows_of(samples):
        if row.section != section:
            section = row.section
            lines.append([f"**{section}**"] + [""] * 5)
        lines.append(row.cells())
    return table(lines)


def medians_table(samples: Samples) -> str:
    figures = Figures(samples)
    sides = [side for side in (*STORES, *PEERS) if side in samples.get("seq-write", {})]
    rows = {name: f"{name}, {unit}" for name, unit in UNITS.items()} | {"memory-files": "peak memory, MiB"}
    lines = [[title, *("**failed**" if figures.has_failed(name, side) else number(figures.of(name, side))
                       for side in sides)] for name, title in rows.items()]
    return table([["", *sides], *lines]) if sides else ""


def markdown(results: dict[str, Any]) -> str:
    samples = results["samples"]
    warning = " **A part of this run failed.**" if results["failed"] else ""
    return "\n".join(filter(None, [results["about"] + warning + "\n", goals_table(samples), medians_table(samples)]))
