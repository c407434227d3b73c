"""Repeating jobs side by side, each iteration a synchronized burst, until all have had enough."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from railbed.collectives.schedule import Schedule
from railbed.experiment.agents import Agents
from railbed.fabric.graph import Gpu
from railbed.record.jobs import Iteration
from railbed.roce import protocol
from railbed.roce.protocol import Connection, Pace


@dataclass
class JobRun:
    """One schedule in one stage."""

    program: int
    job_number: int
    schedule: Schedule
    iterations: list[Iteration] = field(default_factory=list)
    failure: str | None = None
    broken: tuple[Gpu, Gpu] | None = None
    late_s: float = 0.0
    busy_s: float = 0.0
    start_s: float | None = None
    """Of the iteration under way."""
    next_start_s: float = 0.0
    reports: list[protocol.Played] = field(default_factory=list)

    @property
    def wall_s(self) -> float:
        return sum(iteration.wall_s for iteration in self.iterations if not iteration.disturbed)

    @property
    def least_fabric_s(self) -> float:
        job = self.schedule.job
        return job.iterations * (self.schedule.ideal_fabric_s + job.gap)

    def describe(self, now_s: float, pace: Pace) -> str:
        usual_s = max(1.0, 4 * self.schedule.ideal_fabric_s * pace.dilation)
        waiting = self.start_s is not None and now_s - self.start_s > usual_s
        return "failed" if self.failure else f"iteration {len(self.iterations) + 1}" + " is held up" * waiting


@dataclass
class Stage:
    agents: Agents
    runs: Sequence[JobRun]
    pace: Pace
    connections: dict[int, Connection]
    """By data flow."""
    _moments: Sequence[float] = ()

    def play(
        self,
        origin: float,
        deadline: float,
        tick: Callable[[float], None],
        moments: Sequence[float] = (),
        until_s: float = 0,
    ) -> None:
        """`moments` are when faults strike or heal. Times count from `origin`, and `tick` is told them."""
        self._moments = moments
        while True:
            now_s = time.monotonic() - origin
            enough = now_s >= until_s and all(map(self._has_had_enough, self.runs))
            for run in self.runs:
                if origin + now_s > deadline and (run.start_s is not None or not self._has_had_enough(run)):
                    self._fail(run, "it was cut off at the experiment's time_limit", now_s)
                if run.start_s is None and not (run.failure or enough) and now_s >= run.next_start_s:
                    run.start_s = now_s
                    self.agents.tell(protocol.Play(run.program))
            if enough and all(run.start_s is None for run in self.runs):
                return
            tick(now_s)
            waits = [run.next_start_s - now_s for run in self.runs if run.next_start_s > now_s]
            self._take(self.agents.next(min([0.1, *waits])), origin, alone_now=enough and len(self.runs) > 1)

    def _has_had_enough(self, run: JobRun) -> bool:
        """A job also owes one iteration after the last fault, to show what it is left with."""
        last_change_s = max(self._moments, default=-math.inf)
        done = run.iterations
        return bool(run.failure) or (
            len(done) >= run.schedule.job.iterations and done[-1].start_wall_s > last_change_s
        )

    def _take(self, answer: object, origin: float, *, alone_now: bool) -> None:
        now_s = time.monotonic() - origin
        for run in self.runs:
            match answer:
                case protocol.RetryExceeded(flow) if self.connections[flow].job == run.job_number:
                    _, source, target, _ = self.connections[flow].data
                    run.broken = run.broken or (source, target)
                    self._fail(run, f"retry exceeded on the queue pair from {source} to {target}", now_s)
                case protocol.Played(program=run.program) if run.start_s is not None:
                    run.reports.append(answer)
                    if len(run.reports) == len(self.agents):
                        # What ends after the other jobs have stopped did not share the fabric.
                        if not alone_now:
                            self._note(run, run.start_s, now_s)
                        run.reports, run.start_s = [], None
                        run.next_start_s = now_s + run.schedule.job.gap * self.pace.dilation

    def _note(self, run: JobRun, start_s: float, end_s: float) -> None:
        timeouts = sum(report.timeouts for report in run.reports)
        struck = any(start_s <= t <= end_s or (timeouts and t < start_s) for t in self._moments)
        run.iterations.append(
            Iteration(start_s, max(report.wall_s for report in run.reports), timeouts, struck)
        )
        if not struck:
            run.late_s += max(report.late_s for report in run.reports)
            run.busy_s += max(report.busy_s for report in run.reports)

    def _fail(self, run: JobRun, why: str, now_s: float) -> None:
        if not run.failure:
            if run.start_s is not None:
                run.iterations.append(Iteration(run.start_s, now_s - run.start_s, disturbed=True))
            run.failure, run.start_s = why, None
            self.agents.tell(protocol.Abort(run.job_number))
