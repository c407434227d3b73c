"""A flow whose ends are on one rail touches no switch of another rail, and inside a unit no spine."""

from collections import Counter
from collections.abc import Iterator

from pydantic import Field

from railbed.checks.timeline import Timeline
from railbed.checks.trust import passed_if_trusted
from railbed.checks.verdict import Offence, Result, failed
from railbed.fabric.graph import Fabric, counted
from railbed.record.flows import Flow
from railbed.record.record import Record
from railbed.spec.section import Section
from railbed.spec.units import bytes_text

NAME = "rail-locality"


class Limits(Section):
    max_cross_rail: float = Field(default=1, ge=0, le=1)
    """The share of the jobs' bytes that may change rail in the fabric."""


def rail_locality(record: Record, limits: Limits | None = None) -> Result:
    limit = (limits or Limits()).max_cross_rail
    strays: Counter[tuple[int, str, str, tuple[str, ...]]] = Counter()
    for flow in record.flows:
        for rank, what, detail, culprits, size in _strays(record.fabric, flow):
            strays[rank, what, detail, culprits] += size
    offences = [
        Offence(f"{what} ({bytes_text(size)}){detail}", culprits)
        for (_, what, detail, culprits), size in sorted(strays.items(), key=lambda s: (s[0][0], -s[1]))
    ]
    share = cross_rail_share(record)
    if share > limit:
        offences.append(Offence(f"{share:.1%} of the jobs' bytes changed rail; the limit is {limit:.1%}", ()))
    if offences:
        return failed(NAME, offences)
    local = [flow for flow in record.flows if flow.source.rail == flow.target.rail and flow.received]
    senders, receivers = {flow.source for flow in local}, {flow.target for flow in local}
    paths, gpus = Timeline(record).at_start, record.fabric.gpus
    for gpu in gpus:
        peers = (peer for peer in gpus[gpu.rail :: record.fabric.spec.rails] if peer != gpu)
        if not (gpu in senders and gpu in receivers) and any(paths.connected(gpu, peer) for peer in peers):
            return Result(NAME, "inconclusive", f"no traffic of {gpu} arrived, so its path is unknown")
    reason = (
        f"{counted(len(local), 'same-rail flow')} kept to their rail; {share:.1%} "
        "of the jobs' bytes changed rail"
    )
    return passed_if_trusted(NAME, record, reason)


def cross_rail_share(record: Record) -> float:
    fabric, total, crossed = record.fabric, 0, 0
    for flow in record.flows:
        if flow.kind == "data":
            nodes = [(fabric.by_name[fabric.ports[seen.port].near.node], seen) for seen in flow.sightings]
            size = sum(seen.bytes for node, seen in nodes if seen.leaving and node.role == "server")
            rails = {flow.source.rail, flow.target.rail} | {node.rail for node, _ in nodes}
            total += size
            crossed += size if len(rails - {None}) > 1 else 0
    return crossed / total if total else 0.0


def _strays(fabric: Fabric, flow: Flow) -> Iterator[tuple[int, str, str, tuple[str, ...], int]]:
    """Each with a rank: causes at the server come before their effects further on."""
    source, target, rail = flow.source, flow.target, flow.source.rail
    traffic = f"rail {rail} traffic from {source.node}"
    hops = [(fabric.ports[seen.port], seen) for seen in flow.sightings]
    astray = [
        (port, seen) for port, seen in hops if port.near.node == source.node and port != fabric.nic(source)
    ]
    for port, seen in astray:
        where = f"{traffic} left by NIC {port.near.number - 1}"
        yield 0, where, f"; it has no source route for NIC {rail}", (source.node,), seen.bytes
    one_unit = fabric.by_name[source.node].unit == fabric.by_name[target.node].unit
    for port, seen in hops if rail == target.rail and not astray else ():
        node = fabric.by_name[port.near.node]
        first_hop = fabric.by_name[port.far.node].role == "server"
        if seen.leaving:
            continue
        if node.role == "server" and port != fabric.nic(target):
            where = (
                f"rail {rail} traffic for {target.node} arrived at {node.name}'s NIC {port.near.number - 1}"
            )
            yield 2, where, "", (target.node,), seen.bytes
        elif first_hop and node.name != fabric.leaf(source):
            cause = (
                f"; its NIC {rail} is cabled to that leaf ({port.near.port}), not to {fabric.leaf(source)}"
            )
            yield 1, f"{traffic} crossed {node.name}", cause, (source.node, node.name), seen.bytes
        elif node.rail not in (None, rail):
            yield (
                3,
                f"{traffic} crossed {node.name}",
                f"; {port.far.node} sent it",
                (port.far.node, node.name),
                seen.bytes,
            )
        elif node.role == "spine" and one_unit:
            where = f"{traffic} to {target.node}, in its own unit, crossed {node.name}"
            yield 4, where, f"; {port.far.node} sent it", (port.far.node,), seen.bytes
