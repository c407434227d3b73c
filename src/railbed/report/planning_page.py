"""A comparison as one HTML file that needs no network."""

import math
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from railbed.model.comparison import Comparison
from railbed.model.measured import Beside
from railbed.report import planning_comparison as report
from railbed.spec.units import bytes_text

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 610, 14, 220


def comparison_page(comparison: Comparison) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return template.render(
        names=[design.name for design in comparison.designs],
        topics=[(topic, list(own)) for topic, own in groupby(report.measures(comparison), lambda m: m.topic)],
        notes=list(report.notes(comparison)),
        headings=report.MEASURED_HEADINGS,
        measured=[
            (report.measured_title(design, each), _plot(each), list(report.measured_rows(each)), each.notes)
            for design in comparison.designs
            for each in design.measured
        ],
    )


def _plot(beside: Beside) -> dict[str, Any] | None:
    """Bandwidth over the logarithm of size, in the picture's coordinates."""
    rows = sorted((row for row in beside.rows if row.size_bytes), key=lambda row: row.size_bytes)
    most = max((max(row.measured_busbw_gbps, row.predicted_busbw_gbps or 0) for row in rows), default=0)
    if not most:
        return None
    power = 10.0 ** math.floor(math.log10(most / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= 5)
    lines = math.ceil(most / step)
    low, high = math.log2(rows[0].size_bytes) - 0.5, math.log2(rows[-1].size_bytes) + 0.5

    def x(size: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log2(size) - low) / (high - low), 1)

    def y(gbps: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * gbps / (lines * step), 1)

    return {
        "sizes": [(x(row.size_bytes), bytes_text(row.size_bytes)) for row in rows[:: -(-len(rows) // 7)]],
        "levels": [(y(line * step), f"{line * step:,g}") for line in range(lines + 1)],
        "measured": [(x(row.size_bytes), y(row.measured_busbw_gbps)) for row in rows],
        "model": [
            (x(row.size_bytes), y(row.predicted_busbw_gbps)) for row in rows if row.predicted_busbw_gbps
        ],
    }
