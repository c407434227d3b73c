"""The lanes of a collective as columns, grouped into bundles whose lanes advance in step.

Rings and all-to-alls have too many lanes to make one by one. Tests hold their columns to the lab's lanes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from railbed.collectives.lanes import Group, Lane, aligned
from railbed.collectives.point_to_point import all_to_all_sizes
from railbed.collectives.training import Operation
from railbed.model.arrays import Floats, Ints
from railbed.model.wires import Wires

LOCAL = -1
MAX_SEPARATE_MESSAGES = 1024
"""More than these advance as one bundle. For equal messages of a lone job, that gives the same time."""
_RING_ROUNDS = {"all-reduce": 2, "reduce-scatter": 1, "all-gather": 1}


class Transfers(NamedTuple):
    bundle: Ints
    source: Ints
    target: Ints
    nic: Ints
    """LOCAL inside a scale-up domain."""
    steps: Ints
    step_bytes: Floats
    laps: Floats
    """How often the data that goes round a ring crosses the lane, one step after another."""
    fills: Floats
    """How often the longest chain through a pipeline crosses it."""

    @property
    def bundles(self) -> int:
        return int(self.bundle.max()) + 1


def joined(parts: Sequence[Transfers]) -> Transfers:
    return Transfers(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def lane_count(group: Group, operation: Operation) -> int:
    """Before any is made. A tree's are made one by one, which costs several times as much."""
    count = len(operation.gpus)
    if operation.kind in ("send-receive", "incast", "next-stage", "all-to-all"):
        return count * count if operation.kind == "all-to-all" else count
    channels = group.job.channels or max(map(len, group.of(operation.gpus).by_domain()))
    is_tree = operation.kind == "all-reduce" and group.job.algorithm == "tree"
    return count * channels * (4 if is_tree else 1)


def transfers_of(wires: Wires, job: Group, operation: Operation) -> Transfers:
    kind, group = operation.kind, job.of(operation.gpus)
    if kind == "all-reduce" and wires.spec.in_network_reduction and len(group.by_domain()) > 1:
        return _reduced_in_switches(wires, group, operation.size)
    if kind in _RING_ROUNDS and not (kind == "all-reduce" and job.job.algorithm == "tree"):
        return _rings(wires, group, operation.size, _RING_ROUNDS[kind])
    if kind == "all-to-all":
        return _all_to_all(wires, group, operation.size)
    lanes = operation.lanes(job)
    order, fills = np.arange(len(lanes)), np.zeros(len(lanes))
    if kind in ("all-reduce", "broadcast"):
        bundle = np.array([lane.channel for lane in lanes])
        fills[_longest_chains(lanes)] = 1
    elif plan := job.job.training:
        bundle = order // plan.tensor
    else:
        bundle = order * (len(lanes) <= MAX_SEPARATE_MESSAGES)
    remote = np.array([lane.nic is not None for lane in lanes])
    return Transfers(
        bundle,
        wires.numbers([lane.source for lane in lanes]),
        wires.numbers([lane.target for lane in lanes]),
        np.where(remote, wires.numbers([lane.nic or lane.source for lane in lanes]), LOCAL),
        np.array([lane.steps for lane in lanes]),
        np.array([lane.step_bytes for lane in lanes], float),
        np.zeros(len(lanes)),
        fills,
    )


def _longest_chains(lanes: Sequence[Lane]) -> list[int]:
    """In each channel. A step through the fabric counts as ten inside a domain."""
    lengths = [0] * len(lanes)

    def length(index: int) -> int:
        if not lengths[index]:
            lane = lanes[index]
            lengths[index] = max([0, *[length(need.lane) for need in lane.needs]]) + (10 if lane.nic else 1)
        return lengths[index]

    ends = {lanes[index].channel: index for index in sorted(range(len(lanes)), key=length)}
    chain = []
    for index in ends.values():
        chain.append(index)
        while needs := lanes[chain[-1]].needs:
            chain.append(max((need.lane for need in needs), key=length))
    return chain


def _rings(wires: Wires, group: Group, size: int, rounds: int) -> Transfers:
    domains = group.by_domain()
    gpus, widths = wires.numbers([gpu for own in domains for gpu in own]), np.array(list(map(len, domains)))
    count, channels = len(gpus), group.job.channels or int(widths.max())
    first, width = np.repeat(np.cumsum(widths) - widths, widths), np.repeat(widths, widths)
    place = np.arange(count) - first
    rings = gpus[first + (place + np.arange(channels)[:, None]) % width]
    exits = rings if group.job.cross_nic == 1 else rings[:, first]
    nics = np.where((place == width - 1) & (len(domains) > 1), exits, LOCAL)
    steps, lanes = rounds * (count - 1), count * channels
    # Channels that all stay in one domain share the same links, and so end together.
    merged = 1 if len(domains) > 1 else channels
    return Transfers(
        np.repeat(np.arange(channels) // merged, count),
        rings.ravel(),
        np.roll(rings, -1, axis=1).ravel(),
        nics.ravel(),
        np.full(lanes, steps),
        np.full(lanes, float(aligned(size / count / channels))),
        np.full(lanes, steps / count / merged),
        np.zeros(lanes),
    )


def _reduced_in_switches(wires: Wires, group: Group, size: int) -> Transfers:
    """Each NIC sends its share once and gets the sum once, and so does each leaf: a ring's links, once."""
    in_order = Group(
        sorted(group.ranks), group.job.model_copy(update={"cross_nic": 0}), group.servers_per_domain
    )
    ring = _rings(wires, in_order, size, rounds=2)
    remote, count = ring.nic != LOCAL, len(group.ranks)
    domains = int(remote.sum()) // ring.bundles
    return ring._replace(
        source=np.where(remote, ring.nic, ring.source),
        steps=np.where(remote, count, ring.steps),
        laps=np.zeros(len(remote)),
        fills=np.where(remote, 1, 2) / domains,
    )


def _all_to_all(wires: Wires, group: Group, size: int) -> Transfers:
    gpus, count, per_server = wires.numbers(group.ranks), len(group.ranks), wires.per_server
    sender, receiver = np.nonzero(~np.eye(count, dtype=bool))
    source, target = gpus[sender], gpus[receiver]
    nic = source
    if group.job.pxn:
        on_rail = source - source % per_server + target % per_server
        nic = np.where(np.isin(on_rail, gpus), on_rail, source)
    per_domain = per_server * group.servers_per_domain
    lanes = len(source)
    return Transfers(
        np.zeros(lanes, np.int32),
        source,
        target,
        np.where(source // per_domain == target // per_domain, LOCAL, nic),
        np.ones(lanes, np.int32),
        np.array([aligned(each) for each in all_to_all_sizes(group, size)], float)[receiver],
        np.zeros(lanes),
        np.zeros(lanes),
    )
