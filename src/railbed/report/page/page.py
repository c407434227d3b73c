"""One record, or two side by side, as a page that needs no network."""

import base64
import hashlib
from collections.abc import Sequence

from railbed.checks.regression import diff
from railbed.checks.verdict import Result, overall
from railbed.errors import InputError
from railbed.record.record import Record
from railbed.report.page import charts
from railbed.report.page.panel import Panel
from railbed.report.page.rendering import render


def report_html(records: Sequence[tuple[str, Record]]) -> str:
    """Each record comes with a label."""
    comparison = None
    if len(records) == 2:
        try:
            comparison = diff(records[0][1], records[1][1])
        except InputError as error:
            comparison = overall([Result("jobs", "inconclusive", str(error))])
    script = render("report.js")
    return render(
        "report.html",
        panels=[Panel(*each) for each in records],
        comparison=comparison,
        charts=charts,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
