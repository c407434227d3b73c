"""A run's counters over time. Each series has a value for each sample, or is empty if all would be 0."""

from dataclasses import dataclass, fields

BINS_PER_DOUBLING = 16
"""Completion times are counted in bins this fine, which is within about 2%."""

Counts = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class PortSeries:
    port: int
    bytes: Counts = ()
    """Of the shaped classes, as they are on the wire."""
    queue_bytes: Counts = ()
    """The longest queue seen during the sample."""
    drops: Counts = ()
    ecn_marks: Counts = ()
    paused_wall_us: Counts = ()
    cnps: Counts = ()
    """This and the next are a NIC's, as a sender."""
    retransmitted: Counts = ()


@dataclass(frozen=True, slots=True)
class SenderSeries:
    """What one job's NICs on one rail sent."""

    job: str
    rail: int
    bytes: Counts = ()
    cross_rail_bytes: Counts = ()
    """To a NIC of another rail."""
    ecn_marks: Counts = ()
    cnps: Counts = ()
    retransmitted: Counts = ()
    completions: tuple[tuple[int, int, int], ...] = ()
    """Sample, bin and messages. Bin b holds times from 2^(b / BINS_PER_DOUBLING) fabric ns."""
    longest_fabric_ns: Counts = ()


@dataclass(frozen=True)
class Telemetry:
    """Of the last stage of traffic, which is the one with the faults and all jobs."""

    dilation: float
    ends_wall_s: tuple[float, ...]
    """The first sample begins at 0."""
    ports: tuple[PortSeries, ...]
    senders: tuple[SenderSeries, ...]

    def fits(self, ports: int) -> bool:
        count = len(self.ends_wall_s)
        every: tuple[PortSeries | SenderSeries, ...] = (*self.ports, *self.senders)
        series = (getattr(each, f.name) for each in every for f in fields(each) if f.type == Counts)
        return (
            all(len(values) in (0, count) for values in series)
            and all(0 <= each.port < ports for each in self.ports)
            and all(0 <= sample < count for each in self.senders for sample, _, _ in each.completions)
        )
