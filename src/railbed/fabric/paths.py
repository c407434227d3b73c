"""The paths that the design intends: shortest, up and then down, never through a server."""

from collections.abc import Set

from railbed.fabric.graph import Fabric, Gpu, Port


class Paths:
    """What is expected of `fabric` while the links `down` are out, and those `drained` are a last resort."""

    def __init__(self, fabric: Fabric, down: Set[int] = frozenset(), drained: Set[int] = frozenset()) -> None:
        self._preferred = Paths(fabric, down | drained) if drained else None
        self._fabric = fabric
        self._down = down
        self._trunks = {
            switch.name: [
                port
                for port in fabric.ports_of[switch.name]
                if port.link not in down and fabric.by_name[port.far.node].role != "server"
            ]
            for switch in fabric.switches
        }
        self._towards: dict[str, dict[str, list[Port]]] = {}

    def towards(self, target: str) -> dict[str, list[Port]]:
        """For every switch that can reach the switch `target`, its next-hop group."""
        if target not in self._towards:
            groups: dict[str, list[Port]] = {target: []}
            self._spread(groups, upwards=True)
            self._spread(groups, upwards=False)
            self._towards[target] = groups | (self._preferred.towards(target) if self._preferred else {})
        return self._towards[target]

    def reaches(self, switch: str, gpu: Gpu) -> bool:
        return self._fabric.nic(gpu).link not in self._down and switch in self.towards(self._fabric.leaf(gpu))

    def connected(self, source: Gpu, target: Gpu) -> bool:
        nic = self._fabric.nic(source)
        return nic.link not in self._down and self.reaches(nic.far.node, target)

    def _spread(self, groups: dict[str, list[Port]], *, upwards: bool) -> None:
        frontier = list(groups)
        while frontier:
            reached: dict[str, list[Port]] = {}
            for switch in frontier:
                for port in self._trunks[switch]:
                    if port.faces_up == upwards and port.far.node not in groups:
                        reached.setdefault(port.far.node, []).append(self._fabric.ports[port.peer])
            groups.update(reached)
            frontier = list(reached)
