"""What the checks of jobs share: which jobs they judge, and why one was slow."""

from collections import Counter
from collections.abc import Container

from pydantic import Field

from railbed.checks.loss import describe, vanished
from railbed.checks.suspects import suspects
from railbed.checks.verdict import Offence
from railbed.collectives.ideal import port_rate_bps
from railbed.errors import InputError, did_you_mean
from railbed.fabric.graph import counted
from railbed.record.jobs import JobResult
from railbed.record.record import Record
from railbed.spec.section import Section


class JobLimits(Section):
    jobs: tuple[str, ...] = Field(default=(), max_length=32)
    """The default is all."""

    def chosen(self, record: Record) -> list[JobResult]:
        names = [job.name for job in record.jobs]
        for name in set(self.jobs).difference(names):
            raise InputError(f"there is no job '{name[:80]}'; {did_you_mean(name, names)}")
        return [job for job in record.jobs if job.name in self.jobs or not self.jobs]


def blamed(record: Record, job: JobResult, text: str) -> Offence:
    """`text`, with what held the job up: a bad link on its way, or else its busiest one."""
    if job.broken and (death := _where_it_died(record, job, text)):
        return death
    fabric, load, senders = record.fabric, Counter[int](), Counter[int]()
    for flow in (flow for flow in record.flows if flow.kind == "data"):
        senders.update({seen.port for seen in flow.sightings if seen.leaving})
        for seen in flow.sightings:
            load[seen.port] += seen.bytes * seen.leaving
    own = {seen.port // 2 for flow in record.flows if flow.job == job.name for seen in flow.sightings}
    for suspect in sorted(suspects(record), key=lambda each: each.symptom == "carrier"):
        if suspect.port // 2 in own:
            return Offence(f"{text}; {suspect.evidence}", suspect.culprits, [suspect.port])
    ports = [fabric.ports[number] for number in load if number // 2 in own]
    if not ports:
        return Offence(text, ())
    port = max(ports, key=lambda port: load[port.id] / port_rate_bps(fabric, port))
    busiest = (
        f"its busiest link was {port} to {port.far.node}, with {counted(senders[port.id], 'queue pair')}"
    )
    return Offence(f"{text}; {busiest}", (port.near.node,), [port.id])


def _where_it_died(record: Record, job: JobResult, text: str) -> Offence | None:
    flows = (f for f in record.flows if f.job == job.name and {f.source, f.target} == set(job.broken or ()))
    losses = [(tally.phase, flow) for flow in flows for tally in flow.tallies if tally.received < tally.sent]
    if not losses:
        return None
    phase, flow = max(losses, key=lambda each: each[0])
    where, culprits = describe(record.fabric, vanished(record.fabric, flow, phase).most_common(1)[0][0])
    return Offence(f"{text}; its packets vanished {where}", culprits, flow.ports_in(phase))


def most_on_one_link(record: Record, phases: Container[int] | None = None) -> int:
    """The most queue pairs that shared a link between two switches at one time."""
    fabric = record.fabric
    shared = Counter(
        (seen.phase, seen.port)
        for flow in record.flows
        for seen in flow.sightings
        if flow.kind == "data" and seen.leaving and (phases is None or seen.phase in phases)
    )
    return max(
        (n for (_, port), n in shared.items() if fabric.by_name[fabric.links[port // 2].a.node].asn),
        default=0,
    )
