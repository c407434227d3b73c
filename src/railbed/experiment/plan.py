"""Everything about a run that can be worked out, or refused, before a lab starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from railbed.checks import failure_isolation
from railbed.collectives.schedule import Schedule, schedules
from railbed.errors import InputError
from railbed.experiment.capture import ports_to_capture
from railbed.experiment.definition import Experiment
from railbed.fabric.graph import Fabric, Port
from railbed.record.record import FaultRecord

MAX_QUEUE_PAIRS = 200_000


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    schedules: list[Schedule]
    faults: list[FaultRecord]
    settle_wall_s: float
    captures: list[Port]
    capture_folder: Path

    @property
    def moments(self) -> list[float]:
        """When a fault strikes or heals."""
        return sorted({t for fault in self.faults for t in (fault.start_wall_s, fault.end_wall_s) if t})


def plan_run(
    experiment: Experiment, fabric: Fabric, pcap: Sequence[str] = (), folder: Path | None = None
) -> Plan:
    if pcap and folder is None:
        raise InputError("a capture needs a folder to go to; give `out`")
    limits = experiment.expect.get(failure_isolation.NAME)
    recover_s = limits.recover_within if isinstance(limits, failure_isolation.Limits) else None
    settle_s = max(recover_s or 0, 3 + len(fabric.links) // 256)
    faults = []
    for fault in experiment.faults:
        end_s = None if fault.duration is None else fault.at + fault.duration
        if (end_s or fault.at) + settle_s > experiment.time_limit:
            raise fault.error(
                f"this fault plays out after the time_limit of {experiment.time_limit:g} s", "at"
            )
        faults.append(FaultRecord(str(fault), fault.impact(fabric), fault.at or None, end_s))
    planned = schedules(fabric, experiment.traffic, experiment.seed)
    for schedule in planned:
        job = schedule.job
        connections = {(lane.source, lane.target, lane.channel) for lane in schedule.lanes if lane.nic}
        if (count := len(connections) * job.qps_per_connection) > MAX_QUEUE_PAIRS:
            raise job.error(f"job '{job.name}' needs {count:,} queue pairs; the limit is {MAX_QUEUE_PAIRS:,}")
    captures = [port for link in pcap for port in ports_to_capture(fabric, link)]
    return Plan(experiment, planned, faults, settle_s, captures, (folder or Path()).absolute())
