"""What a job's bundles ask of each resource, and the time that no bandwidth saves them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from railbed.model.arrays import Floats, Ints, largest, summed, totals
from railbed.model.balancing import Crossings, Trips
from railbed.model.flows import Flows
from railbed.model.routes import Routes
from railbed.model.transfers import LOCAL, Transfers


class Demand(NamedTuple):
    bundle: Ints
    """In order."""
    resource: Ints
    busy_s: Floats
    """How long the bundle would keep the resource busy."""
    flow_bits: Floats
    """From here on by bundle: the size of its largest flow, by which it is given its fair share."""
    least_s: Floats
    """The time of its steps one after another."""
    tail_s: Floats
    """From its last bit on the busiest resource to its end."""


def together(demands: Sequence[Demand]) -> Demand:
    firsts = np.cumsum([0, *(len(each.flow_bits) for each in demands)])
    shifted = [
        each._replace(bundle=each.bundle + first) for each, first in zip(demands, firsts, strict=False)
    ]
    return Demand(*(np.concatenate(column) for column in zip(*shifted, strict=True)))


class Sending:
    """A job on a fabric in one state. All but the paths between leaves is the same for every seed."""

    def __init__(
        self, routes: Routes, rate_bps: Floats, transfers: Transfers, flows: Flows, pxn: bool
    ) -> None:
        wires, bundles = routes.wires, transfers.bundles
        self._rate_bps, self._resources, self.flows = rate_bps, wires.resources, flows
        bundle, bits = transfers.bundle[flows.lane], flows.step_bits * transfers.steps[flows.lane]
        first, last = wires.nic_leaf[flows.source], wires.nic_leaf[flows.target]
        self.leaving = first != last
        self.trips = Trips(*(column[self.leaving] for column in (bundle, first, flows.target, bits)))

        local = transfers.nic == LOCAL
        inside = local | (pxn & (transfers.nic != transfers.source))
        inner_bundle, inner_bits = (
            transfers.bundle[inside],
            (8 * transfers.step_bytes * transfers.steps)[inside],
        )
        inner_target = np.where(local, transfers.target, transfers.nic)[inside]
        self._fixed = [
            self._summed(Crossings(bundle, wires.nic_port[flows.source], bits)),
            self._summed(Crossings(bundle, wires.nic_port[flows.target] ^ 1, bits)),
            self._summed(
                Crossings(inner_bundle, wires.scale_up(transfers.source[inside], out=True), inner_bits)
            ),
            self._summed(Crossings(inner_bundle, wires.scale_up(inner_target, out=False), inner_bits)),
        ]
        flow_bits = largest(bundle, bits, bundles)
        self._flow_bits = np.where(flow_bits > 0, flow_bits, largest(inner_bundle, inner_bits, bundles))

        latency, lanes = wires.spec.latency, len(local)
        path_s = latency.nic + latency.hop * (routes.distance(first, last) + 1.0)
        nic_bps = wires.rate_bps[wires.nic_port[flows.source]]
        ports = (
            1 if (flows.source % wires.per_server >= wires.spec.compute_ports).any() else wires.spec.nic_ports
        )
        wire_s = totals(flows.lane, flows.step_bits / nic_bps / ports, lanes)
        inner_s = inside * (8 * transfers.step_bytes / wires.spec.scale_up_speed)
        sending_s = np.where(local, inner_s, wire_s)
        step_s = wire_s + largest(flows.lane, path_s, lanes) + inner_s + inside * latency.scale_up
        fill_s = totals(transfers.bundle, transfers.fills * step_s, bundles)
        fill_s -= largest(transfers.bundle, sending_s * (transfers.fills > 0), bundles)
        self._tail_s = np.maximum(fill_s, largest(transfers.bundle, step_s - sending_s, bundles))
        self._least_s = np.maximum(
            0, totals(transfers.bundle, transfers.laps * step_s, bundles) - self._tail_s
        )

    def thin_out(self) -> None:
        """For a job with the fabric to itself: of scale-up links with equal loads, one stands for all."""
        marks = np.random.default_rng(0).random(len(self._flow_bits))
        for place in (-2, -1):
            keys, bits = self._fixed[place]
            bundle, resource = np.divmod(keys, self._resources)
            _, firsts = np.unique(totals(resource, bits * marks[bundle], 0), return_index=True)
            kept = np.isin(resource, firsts, kind="table")
            self._fixed[place] = keys[kept], bits[kept]

    def demand(self, paths: Iterable[Crossings]) -> Demand:
        keys, bits = summed(*map(np.concatenate, zip(*self._fixed, *map(self._summed, paths), strict=True)))
        bundle, resource = np.divmod(keys, self._resources)
        busy_s = bits / self._rate_bps[resource]
        return Demand(bundle, resource, busy_s, self._flow_bits, self._least_s, self._tail_s)

    def _summed(self, crossings: Crossings) -> tuple[Ints, Floats]:
        return summed(
            crossings.bundle.astype(np.int64) * self._resources + crossings.resource, crossings.bits
        )
