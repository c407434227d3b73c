"""What the declared faults did to the fabric, and when."""

import math
from dataclasses import dataclass
from itertools import pairwise

from railbed.fabric.paths import Paths
from railbed.record.record import FaultRecord, Phase, Record

_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class Stretch:
    """A time in which the same links were out."""

    start_wall_s: float
    end_wall_s: float
    down: frozenset[int]
    paths: Paths


@dataclass(frozen=True)
class Change:
    """A fault striking or healing."""

    wall_s: float
    fault: FaultRecord
    before: Stretch
    after: Stretch


class Timeline:
    def __init__(self, record: Record) -> None:
        self._timing = record.timing
        faults = [fault for fault in record.faults if fault.impact.down]
        moments = [
            (t, fault) for fault in faults for t in (fault.start_wall_s, fault.end_wall_s) if t is not None
        ]
        self.stretches = []
        for start, end in pairwise([-math.inf, *sorted({t for t, _ in moments}), math.inf]):
            down = frozenset(link for f in faults if f.holds(start) for link in f.impact.down_links)
            self.stretches.append(Stretch(start, end, down, Paths(record.fabric, down)))
        self.changes = [
            Change(t, fault, before, after)
            for before, after in pairwise(self.stretches)
            for t, fault in moments
            if t == after.start_wall_s
        ]

    @property
    def at_start(self) -> Paths:
        return self.stretches[0].paths

    def at(self, wall_s: float) -> Stretch:
        return next(stretch for stretch in self.stretches if wall_s < stretch.end_wall_s)

    def affects(self, start_wall_s: float, end_wall_s: float, phase: Phase) -> bool:
        """Whether what went on between two times can have touched packets that were sent in `phase`."""
        return (
            start_wall_s - self._timing.lead_wall_s + _ROUNDING_S < phase.end_wall_s
            and phase.start_wall_s < end_wall_s + self._timing.settle_wall_s - _ROUNDING_S
            and (phase.end_wall_s > 0 or start_wall_s == -math.inf)
        )
