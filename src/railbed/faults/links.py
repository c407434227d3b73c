"""Faults of the links between two nodes."""

from typing import ClassVar

from pydantic import Field

from railbed.fabric.graph import Fabric, Port
from railbed.faults.fault import Fault, Impact, SlowPort
from railbed.spec.units import RateBps


def _ports_between(fault: Fault, fabric: Fabric, names: tuple[str, str]) -> list[Port]:
    one, other = (fault.target(fabric, name).name for name in names)
    if not (ports := fabric.ports_between(one, other)):
        neighbours = list(dict.fromkeys(port.far.node for port in fabric.ports_of[one]))
        listed = ", ".join(neighbours[:12]) + (", …" if neighbours[12:] else "")
        raise fault.error(f"no link joins {one} and {other}; {one} is linked to {listed}", fault.kind)
    return ports


class LinkDown(Fault):
    """All links between two nodes lose their carrier."""

    kind: ClassVar[str] = "link-down"
    between: tuple[str, str] = Field(alias="link-down")

    def impact(self, fabric: Fabric) -> Impact:
        # The upper end is always a switch. Shutting a server's end would also drop its routes.
        return Impact(down=frozenset(port.id | 1 for port in _ports_between(self, fabric, self.between)))

    def __str__(self) -> str:
        return f"link-down {' '.join(self.between)}"


class LinkSlow(Fault):
    """All links between two nodes run at a lower speed."""

    kind: ClassVar[str] = "link-slow"
    between: tuple[str, str] = Field(alias="link-slow")
    speed: RateBps

    def impact(self, fabric: Fabric) -> Impact:
        if not fabric.spec.link_speed / 100 <= self.speed < fabric.spec.link_speed:
            raise self.error("speed: expected less than link_speed, and at least 1% of it", "speed")
        ends = (end for port in _ports_between(self, fabric, self.between) for end in (port.id, port.peer))
        return Impact(slow=frozenset(SlowPort(end, self.speed) for end in ends))

    def __str__(self) -> str:
        return f"link-slow {' '.join(self.between)} to {self.speed / 1e9:g}G"
