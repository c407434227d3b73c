"""Storage traffic keeps off the links that collectives use, and they are as fast beside it as alone."""

from collections import Counter
from collections.abc import Iterator

from pydantic import Field

from railbed.checks.trust import failed_if_trusted, passed_if_trusted
from railbed.checks.verdict import Offence, Result, failed
from railbed.fabric.graph import COMPUTE
from railbed.record.record import Record
from railbed.spec.section import Section
from railbed.spec.units import bytes_text

NAME = "storage-isolation"


class Limits(Section):
    max_slowdown: float = Field(default=1.05, ge=1)
    """The most that a job on the compute fabric may take beside storage traffic, over its time alone."""


def storage_isolation(record: Record, **settings: object) -> Result:
    limit = Limits.model_validate(settings).max_slowdown
    networks = {job.name: job.network for job in record.workload.jobs}
    storage = {name for name, network in networks.items() if network == "storage"}
    collectives = [job for job in record.jobs if networks[job.name] == COMPUTE]
    slowed = [
        Offence(f"{job.name} took {job.slowdown:.2f}× its time alone; the limit is {limit:g}×", ())
        for job in collectives
        if job.slowdown and job.slowdown > limit
    ]
    if strays := list(_strays(record, storage)):
        return failed(NAME, [*strays[:2], *slowed, *strays[2:]])
    stored = sum(
        f.queue_pair.message_bytes for f in record.flows if f.job in storage and f.queue_pair and f.received
    )
    for doubt in _doubts(record, storage, stored):
        return Result(NAME, "inconclusive", doubt)
    if slowed:
        return failed_if_trusted(NAME, record, slowed)
    (job,) = collectives
    reason = (
        f"{bytes_text(stored)} of storage traffic kept to its own network, and {job.name} took "
        f"{job.slowdown:.2f}× its time alone"
    )
    return passed_if_trusted(NAME, record, reason)


def _strays(record: Record, storage: set[str]) -> Iterator[Offence]:
    fabric, sizes = record.fabric, Counter[int]()
    for flow in record.flows:
        for seen in flow.sightings if flow.job in storage else ():
            if seen.leaving and fabric.network_of(fabric.ports[seen.port]) != "storage":
                sizes[seen.port] += seen.bytes
    cause = "" if fabric.spec.storage else "; the spec has no storage network"
    for number, size in sizes.most_common():
        port = fabric.ports[number]
        text = f"{bytes_text(size)} of storage traffic left {port} on the {fabric.network_of(port)} network"
        yield Offence(text + cause, (port.near.node,))
        cause = ""


def _doubts(record: Record, storage: set[str], stored: int) -> Iterator[str]:
    if not stored:
        yield "no storage traffic arrived; give a job 'network: storage'"
    on_fabric = {job.name for job in record.workload.jobs if job.network == COMPUTE}
    if len(on_fabric) != 1:
        yield "it takes exactly one job on the compute fabric to tell what storage traffic does to it"
    if record.faults:
        yield "faults and config changes would hide what storage traffic does; run it without them"
    for job in record.jobs:
        if job.name in on_fabric | storage and (job.failure or not job.slowdown):
            yield f"{job.name} did not run both alone and beside the other jobs"
