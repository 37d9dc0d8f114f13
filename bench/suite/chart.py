"""Draws each ratio that has a lower goal as a bar on a logarithmic axis, in SVG."""

import math
from collections.abc import Iterator
from xml.sax.saxutils import escape

from .report import Row

LABEL_WIDTH, PLOT_WIDTH, MARGIN, LINE = 350, 400, 60, 18
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
COLOURS = {True: "#2a6fb0", False: "#d9822b"}


def x_of(ratio: float) -> float:
    share = math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])
    return round(LABEL_WIDTH + PLOT_WIDTH * min(max(share, 0), 1), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


def bar(row: Row, ratio: float, goal: float, y: float) -> Iterator[str]:
    left, right = sorted((x_of(1), x_of(ratio)))
    yield text(LABEL_WIDTH - 8, y, f"{row.name} ÷ {row.against}", 'text-anchor="end"')
    yield f'<rect x="{left}" y="{y - 10}" width="{right - left:.1f}" height="12" fill="{COLOURS[ratio >= goal]}"/>'
    yield f'<path d="M{x_of(goal)} {y - 12}v16" stroke="black" stroke-width="2"/>'
    yield text(LABEL_WIDTH + PLOT_WIDTH + 8, y, f"{ratio:.2f}×")


def svg(rows: list[Row]) -> str:
    shapes, y, section = [], 2 * LINE, None
    for row in rows:
        if not row.ratio or not row.least:
            continue
        if row.section != section:
            section, y = row.section, y + LINE
            shapes.append(text(8, y + LINE, section, 'font-weight="bold"'))
        y += LINE
        shapes += bar(row, row.ratio, row.least, y)
    grid = [f'<path d="M{x_of(tick)} {3 * LINE}V{y + 8}" stroke="#ddd"/>' +
            text(x_of(tick), 3 * LINE - 6, f"{tick}×", 'text-anchor="middle"') for tick in TICKS]
    title = "How many times as fast regionfs is. A black mark is the goal: blue meets it, orange misses it."
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABEL_WIDTH + PLOT_WIDTH + MARGIN}" height="{y + LINE}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', text(8, LINE, title), *grid, *shapes, "</svg>\n"])
