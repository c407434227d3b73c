"""A prediction as JSON and on the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from railbed.model.prediction import JobPrediction, Outcome, Prediction
from railbed.report.planning_tables import figure, table
from railbed.spec.units import bytes_text

_HEADINGS = ("\njob", "\nGPUs", "\nsize", "time\nµs", "algbw\nGB/s", "busbw\nGB/s", "busbw\nGbit/s")


def _job(job: JobPrediction) -> dict[str, Any]:
    spread = {"least": 0, "p5": 5, "p50": 50, "p95": 95, "most": 100}
    return {
        "name": job.name,
        "kind": job.kind,
        "gpus": job.gpus,
        "size_bytes": job.size_bytes,
        "time_fabric_s": job.time_fabric_s,
        "algbw_gbps": job.algbw_gbps,
        "busbw_gbps": job.busbw_gbps,
        "seeds": len(job.times_fabric_s),
        "busbw_over_seeds_gbps": {key: job.busbw_percentile_gbps(percent) for key, percent in spread.items()},
        "slowdown": job.slowdown,
        "gpu_idle_share": job.gpu_idle_share,
        "failure": job.failure,
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    jobs = list(map(_job, outcome.jobs))
    return {"faults": outcome.faults, "jobs": jobs, "unused_spine_share": outcome.unused_uplink_share}


def fields(prediction: Prediction) -> dict[str, Any]:
    states = list(map(_outcome, prediction.outcomes))
    return {
        "name": prediction.name,
        "figures": "model",
        **states[-1],
        "states": states,
        "notes": prediction.notes,
    }


def _row(job: JobPrediction, *, spread: bool) -> list[str]:
    row = [job.name, f"{job.gpus:,}", bytes_text(job.size_bytes), figure(job.time_fabric_s, scale=1e6)]
    row += [figure(job.algbw_gbps, scale=1 / 8), figure(job.busbw_gbps, scale=1 / 8), figure(job.busbw_gbps)]
    return row + [figure(job.busbw_percentile_gbps(percent)) for percent in (5, 50, 95) if spread]


def _job_notes(job: JobPrediction) -> Iterator[str]:
    if job.failure:
        yield f"stops: {job.failure}"
    if job.slowdown:
        yield f"{job.slowdown:.2f}× its time alone"
    if job.gpu_idle_share is not None:
        yield f"GPUs idle {job.gpu_idle_share:.0%} of the step"


def _state(outcome: Outcome, *, named: bool) -> Iterator[RenderableType]:
    if named:
        yield Text(f"With {', '.join(outcome.faults) or 'no fault'}:")
    seeds = max(len(job.times_fabric_s) for job in outcome.jobs)
    headings = (*_HEADINGS, *(f"p{percent}\nGbit/s" for percent in (5, 50, 95) if seeds > 1))
    yield table(headings, (_row(job, spread=seeds > 1) for job in outcome.jobs))
    notes = {f"{job.name}: {text}.": None for job in outcome.jobs if (text := "; ".join(_job_notes(job)))}
    yield from (Text(note, "dim") for note in notes)
    if seeds > 1:
        yield Text(f"The mean time of {seeds} seeds of the switches' hashes, and their percentiles.", "dim")
    yield ""


def shown(prediction: Prediction) -> Group:
    named = any(outcome.faults for outcome in prediction.outcomes)
    return Group(
        Text.assemble((prediction.name, "bold"), f": {prediction.summary}\n"),
        *(part for outcome in prediction.outcomes for part in _state(outcome, named=named)),
        *(
            Text(note, "dim")
            for note in ("Every figure is the model's; no packet was sent.", *prediction.notes)
        ),
    )
