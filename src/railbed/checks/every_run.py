"""What holds for every run, whatever it expects. These show only when they do not pass."""

from collections.abc import Iterator

from railbed.checks.loss import unexplained_loss
from railbed.checks.timeline import Timeline
from railbed.checks.trust import failed_if_trusted
from railbed.checks.verdict import Offence, Result
from railbed.record.record import Record


def loss_is_explained(record: Record) -> Iterator[Result]:
    if offences := unexplained_loss(record, Timeline(record)):
        yield failed_if_trusted("unexplained-loss", record, offences)


def jobs_complete(record: Record) -> Iterator[Result]:
    """A job may die only on a queue pair that a declared fault left with no path."""
    stretches = Timeline(record).stretches
    offences = [
        Offence(
            f"{job.name}: {job.failure}, which had a path all along", tuple(gpu.node for gpu in job.broken)
        )
        for job in record.jobs
        if job.broken and all(stretch.paths.connected(*job.broken) for stretch in stretches)
    ]
    if offences:
        yield failed_if_trusted("jobs-complete", record, offences)
    elif late := [job for job in record.jobs if job.failure and not job.broken]:
        yield Result("jobs-complete", "inconclusive", f"{late[0].name}: {late[0].failure}")
