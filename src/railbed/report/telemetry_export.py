"""The telemetry as JSON and as CSV."""

import csv
import io
from typing import Any

from railbed.errors import InputError
from railbed.record.record import Record
from railbed.report.spreadsheet import as_text
from railbed.report.time_series import METRICS, TimeSeries

EXPORT_VERSION = 1


def telemetry(record: Record) -> dict[str, Any]:
    """Every series of a run. `times_wall_s` are the ends of the samples."""
    if not record.telemetry:
        raise InputError(f"the record of {record.name} has no telemetry")
    series = TimeSeries(record, record.telemetry)
    return {
        "version": EXPORT_VERSION,
        "name": record.name,
        "dilation": record.telemetry.dilation,
        "times_wall_s": list(series.ends_wall_s),
        "series": [
            {"scope": scope, "name": name}
            | {key: list(map(_rounded, metrics[key])) for key in METRICS if key in metrics}
            for scope, name, metrics in series
        ],
    }


def _rounded(value: float | None) -> float | None:
    return float(f"{value:.5g}") if isinstance(value, float) else value


def telemetry_csv(record: Record) -> str:
    exported, text = telemetry(record), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("time_wall_s", "scope", "name", *METRICS))
    for each in exported["series"]:
        for sample, time_s in enumerate(exported["times_wall_s"]):
            figures = (each[key][sample] if key in each else None for key in METRICS)
            writer.writerow((time_s, each["scope"], as_text(each["name"]), *figures))
    return text.getvalue()
