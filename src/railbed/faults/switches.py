"""Faults of a whole switch."""

from typing import ClassVar

from pydantic import Field

from railbed.fabric.graph import Fabric
from railbed.faults.fault import Fault, Impact


class SwitchDown(Fault):
    """Every port of a switch loses its carrier."""

    kind: ClassVar[str] = "switch-down"
    switch: str = Field(alias="switch-down")

    def impact(self, fabric: Fabric) -> Impact:
        if self.target(fabric, self.switch).role == "server":
            raise self.error(f"{self.switch} is not a switch; use link-down for its links", self.kind)
        return Impact(down=frozenset(port.id for port in fabric.ports_of[self.switch]))

    def __str__(self) -> str:
        return f"switch-down {self.switch}"
