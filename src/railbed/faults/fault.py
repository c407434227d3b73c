"""What all faults share."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic import Field

from railbed.errors import InputError
from railbed.fabric.graph import Fabric, Node
from railbed.spec.section import Section
from railbed.spec.units import WallSeconds


class SlowPort(NamedTuple):
    port: int
    rate_bps: int


class Cable(NamedTuple):
    """Joins two ports that the design does not join. A port that is left with no cable has no carrier."""

    one: int
    other: int


@dataclass(frozen=True)
class Impact:
    """The state that a fault holds ports in. Undoing a fault is returning to the state without it."""

    down: frozenset[int] = frozenset()
    slow: frozenset[SlowPort] = frozenset()
    cables: frozenset[Cable] = frozenset()

    def __or__(self, other: "Impact") -> "Impact":
        return Impact(self.down | other.down, self.slow | other.slow, self.cables | other.cables)

    @property
    def down_links(self) -> frozenset[int]:
        return frozenset(port // 2 for port in self.down)


class Fault(Section):
    kind: ClassVar[str]
    """The key that holds the fault's target."""

    at: WallSeconds = 0
    """From the start of traffic. At 0s the fabric has converged around the fault before traffic starts."""
    duration: WallSeconds | None = Field(default=None, alias="for")
    """The default is until the run ends."""

    def impact(self, fabric: Fabric) -> Impact:
        raise NotImplementedError

    def __str__(self) -> str:
        raise NotImplementedError

    def verify(self) -> None:
        if self.duration == 0:
            raise self.error("for: expected a time above 0", "for")

    def target(self, fabric: Fabric, name: str) -> Node:
        try:
            return fabric.node(name)
        except InputError as error:
            raise self.error(str(error), self.kind) from None
