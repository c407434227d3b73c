"""Congestion stays in its rail: no port that marks, drops or is paused carries data of two rails."""

from collections import defaultdict

from pydantic import Field

from railbed.checks.trust import failed_if_trusted, passed_if_trusted
from railbed.checks.verdict import Offence, Result
from railbed.fabric.graph import counted
from railbed.record.record import PortCounts, Record
from railbed.spec.section import Section

NAME = "congestion-locality"


class Limits(Section):
    rails: tuple[int, ...] = Field(default=(), max_length=128)
    """The only rails that may be congested. The default is any."""


def congestion_locality(record: Record, **settings: object) -> Result:
    allowed = set(Limits.model_validate(settings).rails)
    carried: dict[int, set[int]] = defaultdict(set)
    for flow in (flow for flow in record.flows if flow.kind == "data"):
        ends = {
            rail for nic in (flow.source, flow.target) if (rail := record.fabric.rail_of(nic)) is not None
        }
        for seen in (seen for seen in flow.sightings if seen.leaving):
            carried[seen.port] |= ends
    congested = {port: signs for port in record.fabric.ports if (signs := _signs(record.ports[port.id]))}
    offences = [
        Offence(
            f"{port} (to {port.far.node}) {signs}, and carried {_named(rails)}", (port.near.node,), [port.id]
        )
        for port, signs in congested.items()
        if len(rails := carried[port.id]) > 1 or (allowed and not rails <= allowed)
    ]
    if offences:
        return failed_if_trusted(NAME, record, offences)
    if not (rails := set[int]().union(*(carried[port.id] for port in congested))):
        return Result(NAME, "inconclusive", "no port was congested, so nothing could spread")
    if len(set[int]().union(*carried.values())) < 2:
        return Result(NAME, "inconclusive", "only one rail had traffic, so no other could be hurt")
    reason = f"each of {counted(len(congested), 'congested port')} carried one rail only ({_named(rails)})"
    return passed_if_trusted(NAME, record, reason)


def _named(rails: set[int]) -> str:
    return f"rail{'s' * (len(rails) > 1)} {', '.join(map(str, sorted(rails)))}"


def _signs(counts: PortCounts) -> str:
    signs = {
        f"was paused for {1e6 * counts.paused_fabric_s:.1f} µs": counts.paused_fabric_s,
        f"marked {counted(counts.ecn_marks, 'packet')}": counts.ecn_marks,
        f"dropped {counts.lossless_drops + counts.lossy_drops:,}": counts.lossless_drops + counts.lossy_drops,
    }
    return ", ".join(sign for sign, shown in signs.items() if shown)
