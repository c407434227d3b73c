"""Striking and healing a run's faults on time."""

import importlib
import threading
import time

from railbed.experiment import injector
from railbed.experiment.injector import ActiveFault
from railbed.experiment.plan import Plan
from railbed.experiment.shaping import Shaper
from railbed.faults.fault import Impact
from railbed.record.record import FaultRecord
from railbed.roce.protocol import Pace
from railbed.runtime.home import LabState


class FaultPlayer:
    def __init__(self, lab: LabState, plan: Plan, shaper: Shaper) -> None:
        self._lab, self._plan, self._shaper = lab, plan, shaper
        by_hand = [fault for fault in injector.active_faults(lab) if not fault.by_run]
        self.faults = (*(FaultRecord(fault.name, fault.impact, None) for fault in by_hand), *plan.faults)
        self.impact = Impact()
        self.delay_s = 0.0
        self.latest = ""
        """The run's own faults that are in force, in words."""

    def begin(self) -> None:
        """What starts at 0s is in place, and routed around, before any packet is sent."""
        importlib.import_module("pyroute2")  # now, and not when the first fault is due
        left_over = injector.needs_tidying(self._lab)
        self._move_to(0)
        if left_over or self.impact.down:
            injector.converge(self._lab, self.impact)

    def play(self, origin: float, pace: Pace, stop: threading.Event) -> None:
        ports = self._lab.fabric.ports
        for moment in self._plan.moments:
            if stop.wait(origin + moment - time.monotonic()):
                return
            before = self.impact
            self._move_to(moment)
            self._shaper.set_speeds(
                pace, self.impact, {ports[slow.port] for slow in before.slow ^ self.impact.slow}
            )
            self.delay_s = max(self.delay_s, time.monotonic() - origin - moment)

    def _move_to(self, moment: float) -> None:
        own = [
            ActiveFault(fault.name, fault.impact, by_run=True)
            for fault in self._plan.faults
            if fault.holds(moment)
        ]
        self.impact = injector.change_faults(
            self._lab, lambda active: [f for f in active if not f.by_run] + own
        )
        self.latest = ", ".join(fault.name for fault in own)
