"""How NICs and switches carry the traffic."""

from typing import Annotated, Literal

from pydantic import Field

from railbed.spec.section import AnyCase, Section
from railbed.spec.units import Bytes, FabricSeconds, WallSeconds

KIB = 1024


class Transport(Section):
    """RoCE settings, for all jobs."""

    load_balancing: Annotated[Literal["ecmp", "spray"], AnyCase] = "ecmp"
    """One path per queue pair, or one per packet."""
    ib_timeout: int = Field(default=20, ge=10, le=24)
    """NCCL_IB_TIMEOUT: an acknowledgement may take 4.096 µs × 2 to this power, on the wall clock."""
    ib_retry_cnt: int = Field(default=7, ge=0, le=7)
    """NCCL_IB_RETRY_CNT: timeouts in a row that a queue pair survives."""
    buffer: Bytes = 1024 * KIB
    """Of each queue of each switch port."""
    pfc: bool = True
    pfc_xoff: Bytes = 96 * KIB
    """A switch pauses a neighbour when it holds this much from it."""
    pfc_xon: Bytes = 48 * KIB
    pfc_watchdog: WallSeconds | None = None
    """A port that stays paused this long ignores the pause. By default, four times a buffer's drain time."""
    ecn: bool = True
    """ECN marks, CNPs and DCQCN."""
    ecn_min: Bytes = 32 * KIB
    ecn_max: Bytes = 160 * KIB
    ecn_probability: float = Field(default=0.2, gt=0, le=1)
    """Of a mark just below ecn_max. Above it, every packet is marked."""
    cnp_interval: FabricSeconds | None = None
    """The least time between a queue pair's CNPs. By default, 48 packet times (4 µs at 400G)."""
    rate_recovery: FabricSeconds | None = None
    """The time between a throttled queue pair's rate increases. By default, 64 packet times."""

    def verify(self) -> None:
        if not 64 * KIB <= self.buffer <= 256 * KIB * KIB:
            raise self.error("buffer: expected 64KiB to 256MiB", "buffer")
        if self.pfc and not self.pfc_xon < self.pfc_xoff <= self.buffer // 2:
            raise self.error("pfc_xoff must be above pfc_xon, and half of buffer at most", "pfc_xoff")
        if self.ecn and not self.ecn_min < self.ecn_max <= self.buffer:
            raise self.error("ecn_max must be above ecn_min, and within buffer", "ecn_max")
        for key in ("pfc_watchdog", "cnp_interval", "rate_recovery"):
            if getattr(self, key) == 0:
                raise self.error(f"{key}: expected a time above 0", key)
