"""What the declared faults did to the fabric, and when."""

import math
from dataclasses import dataclass
from itertools import pairwise

from railbed.fabric.paths import Paths
from railbed.record.record import FaultRecord, Record

_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class Stretch:
    """A time in which the same links were out."""

    start_wall_s: float
    end_wall_s: float
    paths: Paths
    phases: frozenset[int]


@dataclass(frozen=True)
class Change:
    """A fault striking or healing."""

    wall_s: float
    fault: FaultRecord
    before: Stretch
    after: Stretch
    phases: frozenset[int]


class Timeline:
    def __init__(self, record: Record) -> None:
        faults = [fault for fault in record.faults if fault.impact.down]
        moments = [
            (t, fault) for fault in faults for t in (fault.start_wall_s, fault.end_wall_s) if t is not None
        ]
        self.stretches = []
        for start, end in pairwise([-math.inf, *sorted({t for t, _ in moments}), math.inf]):
            down = frozenset(link for f in faults if f.holds(start) for link in f.impact.down_links)
            self.stretches.append(
                Stretch(start, end, Paths(record.fabric, down), _phases_touched(record, start, end))
            )
        self.changes = [
            Change(t, fault, before, after, _phases_touched(record, t, t))
            for before, after in pairwise(self.stretches)
            for t, fault in moments
            if t == after.start_wall_s
        ]

    @property
    def at_start(self) -> Paths:
        return self.stretches[0].paths

    def at(self, wall_s: float) -> Stretch:
        return next(stretch for stretch in self.stretches if wall_s < stretch.end_wall_s)


def _phases_touched(record: Record, start_wall_s: float, end_wall_s: float) -> frozenset[int]:
    """The phases whose packets may have met what went on between two times."""
    earliest_s = start_wall_s - record.timing.lead_wall_s + _ROUNDING_S
    if start_wall_s > -math.inf:
        earliest_s = max(earliest_s, 0)  # the queues were empty when traffic started
    latest_s = end_wall_s + record.timing.settle_wall_s - _ROUNDING_S
    spans = enumerate(record.phases)
    return frozenset(
        n for n, phase in spans if earliest_s < phase.end_wall_s and phase.start_wall_s < latest_s
    )
