"""The slowest of each job's iterations are not too slow."""

import math

from pydantic import Field

from railbed.checks.job_limits import JobLimits, blamed
from railbed.checks.trust import failed_if_trusted, passed_if_trusted
from railbed.checks.verdict import Result
from railbed.record.record import Record
from railbed.spec.units import FabricSeconds

NAME = "tail-latency"
_DEFAULT_FACTOR = 2


class Limits(JobLimits):
    percentile: float = Field(default=99, ge=50, lt=100)
    within: FabricSeconds | None = None
    over_median: float | None = Field(default=None, ge=1)
    """Without either limit, this is 2."""


def tail_latency(record: Record, **settings: object) -> Result:
    limits = Limits.model_validate(settings)
    factor = limits.over_median or (_DEFAULT_FACTOR if limits.within is None else math.inf)
    needed, name = math.ceil(round(100 / (100 - limits.percentile), 6)), f"p{limits.percentile:g}"
    offences, kept, doubts = [], [], []
    for job in limits.chosen(record):
        tail_s, median_s = (job.percentile_fabric_s(percent) or 0 for percent in (limits.percentile, 50))
        limit_s = min(
            factor * median_s if median_s else math.inf, math.inf if limits.within is None else limits.within
        )
        text = (
            f"{job.name} has a {name} of {1e6 * tail_s:,.1f} µs (median "
            f"{1e6 * median_s:,.1f}, limit {1e6 * limit_s:,.1f})"
        )
        if job.broken or tail_s > limit_s:
            offences.append(blamed(record, job, f"{job.name} failed: {job.failure}" if job.broken else text))
        elif (count := len(job.times_fabric_s)) < needed:
            doubts.append(f"{name} takes {needed} undisturbed iterations, and {job.name} had {count}")
        kept.append(text)
    if offences:
        return failed_if_trusted(NAME, record, offences)
    return (
        Result(NAME, "inconclusive", doubts[0])
        if doubts
        else passed_if_trusted(NAME, record, "; ".join(kept))
    )
