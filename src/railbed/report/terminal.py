"""A run on the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from railbed.checks.verdict import Judgement
from railbed.fabric.graph import counted
from railbed.record.jobs import JobResult
from railbed.record.record import Record
from railbed.report.summary import totals
from railbed.spec.units import bytes_text

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


def _figure(value: float | None, scale: float = 1) -> str:
    return "–" if value is None else f"{value * scale:,.1f}"


def _jobs_table(record: Record) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("\njob", overflow="fold")
    for heading in (
        "\nGPUs",
        "\nsize",
        "time\nµs",
        "ideal\nµs",
        "algbw\nGB/s",
        "busbw\nGB/s",
        "busbw\nGbit/s",
    ):
        table.add_column(heading, justify="right", no_wrap=True)
    for job in record.jobs:
        table.add_row(
            Text(job.name),
            str(len(job.ranks)),
            bytes_text(job.size_bytes),
            _figure(job.time_fabric_s, 1e6),
            _figure(job.ideal_fabric_s or None, 1e6),
            _figure(job.algbw_gbps, 1 / 8),
            _figure(job.busbw_gbps, 1 / 8),
            _figure(job.busbw_gbps),
        )
    return table


def _job_notes(job: JobResult, *, shared: bool) -> Iterator[str]:
    if job.failure:
        yield f"failed: {job.failure}"
    elif not job.iterations:
        yield "sent nothing through the fabric"
    if job.stalled_wall_s >= 0.05:
        yield f"held up for {job.stalled_wall_s:.1f} s of wall time, which the table leaves out"
    if timeouts := sum(each.timeouts for each in job.iterations if not each.disturbed):
        yield f"its time includes {counted(timeouts, 'retransmission timeout')}, which run on the wall clock"
    if job.slowdown:
        yield f"{job.slowdown:.2f}× its time alone"
    if job.times_fabric_s and (shared or job.kind == "training"):
        tail = (_figure(job.percentile_fabric_s(percent), 1e6) for percent in (50, 99))
        yield "p50 {} µs and p99 {} µs".format(*tail) + f" of {counted(len(job.times_fabric_s), 'iteration')}"
    if job.gpu_idle_share is not None:
        yield f"GPUs idle {job.gpu_idle_share:.0%} of the step"


def _notes(record: Record) -> Iterator[str]:
    shared = len({job.name for job in record.jobs}) > 1
    for job in record.jobs:
        if notes := "; ".join(_job_notes(job, shared=shared)):
            yield f"{job.name}: {notes}."
    counts = [f"{count:,} {name.replace('_', ' ')}" for name, count in totals(record).items() if count]
    if counts:
        yield "Counted: " + ", ".join(counts).replace("ecn", "ECN").replace("cnps", "CNPs") + "."
    low, high = (pick(job.dilation for job in record.jobs) for pick in (min, max))
    factor = f"{low:,.0f}" + (f" to {high:,.0f}" if high > low else "")
    yield f"Measured in the lab at a dilation of {factor}, in fabric time. 'ideal' is the model's."


def run_report(record: Record, judgement: Judgement) -> Group:
    checks = Table(box=None, show_header=False, pad_edge=False)
    checks.add_column(no_wrap=True)
    checks.add_column(no_wrap=True)
    checks.add_column(overflow="fold")
    for check in judgement.checks:
        checks.add_row(
            Text(check.verdict, _STYLES[check.verdict]), Text(check.name, "bold"), Text(check.reason)
        )
    parts: list[RenderableType] = [Text.assemble((record.name, "bold"), f": {record.fabric.summary()}"), ""]
    if record.jobs:
        parts += [_jobs_table(record), *(Text(note, "dim") for note in _notes(record)), ""]
    verdict = Text.assemble("verdict: ", (judgement.verdict, _STYLES[judgement.verdict]))
    return Group(*parts, checks, "", verdict)
