"""Which cable stands for which link of the design, and the fewest changes that make the rest do so.

Any port of the right switch will do, so a link is a pair of terminals: a switch, or one NIC of a server.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from railbed.audit.survey import Plug, Survey, Wire
from railbed.fabric.graph import Port

Terminal = str | int | None
"""A switch's name or a NIC's port id. None is a device that the spec does not know."""


class Move(NamedTuple):
    """`stays` is rightly the end `port` of a link. The wire's other plug belongs at that link's far end."""

    wire: Wire
    stays: Plug
    port: Port

    @property
    def loose(self) -> Plug:
        return self.wire.other(self.stays)


class Matching:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._fabric = survey, survey.fabric
        self._terminals: list[Terminal] = [
            port.id if self._fabric.by_name[port.near.node].role == "server" else port.near.node
            for port in self._fabric.ports
        ]
        self.open_links = set(range(len(self._fabric.links)))
        """What no cable stands for."""
        self.placed: list[Move] = []
        """Cables that join the right terminals."""
        self.assumed: list[Move] = []
        """Cables that may be right. Their loose end does not say which NIC, or which device, it is."""
        self.swaps: list[tuple[Move, Move]] = []
        self.moves: list[Move] = []
        self.contested = survey.contested()
        self._unplaced: dict[Terminal, dict[Terminal, list[Port]]] = defaultdict(dict)
        self._guesses: dict[tuple[Wire, Plug], int] = {}

        vague = [wire for wire in survey.wires if any(map(_is_vague, wire.plugs))]
        wires = self._place([wire for wire in survey.wires if not any(map(_is_vague, wire.plugs))])
        disputed = {wire for wires in self.contested.values() for wire in wires}
        wires = [wire for wire in wires if wire not in disputed]
        vague = [wire for wire in vague if wire not in disputed]
        wires += self._guess_nics([wire for wire in vague if all(plug.device for plug in wire.plugs)], wires)
        wires = self._move(self._swap(wires), at_servers=True)
        wires += self._assume([wire for wire in vague if not all(plug.device for plug in wire.plugs)])
        self.extra = self._move(wires, at_servers=False)

    def _terminal(self, wire: Wire, plug: Plug) -> Terminal:
        if plug.at_server:
            return self._guesses.get((wire, plug)) if plug.id is None else plug.id
        return plug.node.name if plug.node else None

    def _open(self, terminal: Terminal) -> list[Port]:
        ports = (port for own in self._unplaced[terminal].values() for port in own)
        return [port for port in ports if port.link in self.open_links]

    def _open_link(self, near: Terminal, far: Terminal, plug: Plug) -> Port | None:
        """The near end of one, at the port that `plug` is in if it can be."""
        ports = (port for port in self._unplaced[near].get(far, ()) if port.link in self.open_links)
        return min(ports, key=lambda port: port.id != plug.id, default=None)

    def _take(self, wire: Wire, stays: Plug, port: Port) -> Move:
        self.open_links.discard(port.link)
        return Move(wire, stays, port)

    def _place(self, wires: list[Wire]) -> list[Wire]:
        """Of parallel cables, those in their own ports come first, so that the odd one is left over."""
        for exact in (True, False):
            wires = [wire for wire in wires if not self._place_by_port(wire, exact)]
        for link in sorted(self.open_links):
            for port in self._fabric.ports[2 * link : 2 * link + 2]:
                peers = self._unplaced[self._terminals[port.id]]
                peers.setdefault(self._terminals[port.peer], []).append(port)
        left = []
        for wire in wires:
            near, far = wire.plugs
            if found := self._open_link(self._terminal(wire, near), self._terminal(wire, far), near):
                self.placed.append(self._take(wire, near, found))
            else:
                left.append(wire)
        return left

    def _place_by_port(self, wire: Wire, exact: bool) -> bool:
        for plug, other in (wire.plugs, wire.plugs[::-1]):
            if plug.id is not None and plug.id // 2 in self.open_links:
                peer = plug.id ^ 1
                if other.id == peer if exact else self._terminal(wire, other) == self._terminals[peer]:
                    self.placed.append(self._take(wire, plug, self._fabric.ports[plug.id]))
                    return True
        return False

    def _guess_nics(self, wires: list[Wire], misplaced: list[Wire]) -> list[Wire]:
        """A NIC that gives only its MAC is taken for the one that belongs there, or else for any left."""
        taken = {plug.id for wire in misplaced for plug in wire.plugs if plug.at_server}
        for belongs in (True, False):
            for wire in list(wires):
                nic = next(filter(_is_vague, wire.plugs))
                switch = wire.other(nic)
                assert nic.node
                nics = self._fabric.ports_of[nic.node.name]
                free = [port for port in nics if port.link in self.open_links and port.id not in taken]
                here = [port for port in free if switch.node and port.far.node == switch.node.name]
                if belongs and here:
                    port = min(here, key=lambda port: port.peer != switch.id)
                    self.assumed.append(self._take(wire, switch, self._fabric.ports[port.peer]))
                elif not belongs and free:
                    self._guesses[wire, nic] = free[0].id
                    taken.add(free[0].id)
            done = {move.wire for move in self.assumed}
            wires = [wire for wire in wires if wire not in done]
        return wires

    def _swap(self, wires: list[Wire]) -> list[Wire]:
        """Cables a–b and x–y are swapped if the links a–y and x–b are open."""
        cabled: dict[Terminal, dict[Terminal, list[tuple[Wire, Plug]]]] = defaultdict(dict)
        for wire in wires:
            for anchor, loose in (wire.plugs, wire.plugs[::-1]):
                there = cabled[self._terminal(wire, loose)]
                there.setdefault(self._terminal(wire, anchor), []).append((wire, anchor))
        done: set[Wire] = set()

        def partners(wire: Wire, stays: Plug) -> Iterator[tuple[Move, Move]]:
            a, b = self._terminal(wire, stays), self._terminal(wire, wire.other(stays))
            for y in self._unplaced[a]:
                for x in sorted(cabled[y].keys() & self._unplaced[b].keys(), key=str):
                    for other, anchor in cabled[y][x]:
                        port, back = self._open_link(a, y, stays), self._open_link(x, b, anchor)
                        is_free = other is not wire and other not in done
                        if is_free and port and back and port.link != back.link:
                            yield Move(wire, stays, port), Move(other, anchor, back)

        for wire in sorted(wires, key=lambda wire: not any(plug.at_server for plug in wire.plugs)):
            if wire not in done:
                found = zip(range(64), partners(wire, min(wire.plugs, key=_height)), strict=False)
                if pair := min((pair for _, pair in found), key=_ports_off_design, default=None):
                    self.swaps.append((self._take(*pair[0]), self._take(*pair[1])))
                    done.update(move.wire for move in pair)
        return [wire for wire in wires if wire not in done]

    def _move(self, wires: list[Wire], *, at_servers: bool) -> list[Wire]:
        """A cable between switches moves only to another switch. A plug in its own port stays."""
        for in_own_port in (True, False):
            left = []
            for wire in wires:
                plugs = sorted(wire.plugs, key=_height)
                movable = plugs[0].at_server if at_servers else plugs[1].node and not plugs[0].at_server
                options = (
                    (plug, port)
                    for plug in (plugs[:1] if at_servers else plugs)
                    for port in self._open(self._terminal(wire, plug))
                    if isinstance(self._terminals[port.peer], str) and (plug.id == port.id or not in_own_port)
                )
                if movable and (option := next(options, None)):
                    self.moves.append(self._take(wire, *option))
                else:
                    left.append(wire)
            wires = left
        return wires

    def _assume(self, wires: list[Wire]) -> list[Wire]:
        """Both ends of a link may each list a nameless neighbour, so a link can be taken once from each."""
        free = {terminal: self._open(terminal) for terminal in list(self._unplaced)}
        for in_own_port in (True, False):
            left = []
            for wire in wires:
                near, far = wire.plugs
                ports = free.get(self._terminal(wire, near), [])
                fitting = (port for port in ports if self._may_lead_to(port, far, wire))
                if port := next((port for port in fitting if port.id == near.id or not in_own_port), None):
                    ports.remove(port)
                    self.assumed.append(self._take(wire, near, port))
                else:
                    left.append(wire)
            wires = left
        return wires

    def _may_lead_to(self, port: Port, nameless: Plug, wire: Wire) -> bool:
        if not wire.cable.far_is_host:
            return True
        number = self._survey.names.nic_number(nameless.port)
        return isinstance(self._terminals[port.peer], int) and number in (None, port.far.number - 1)


def _is_vague(plug: Plug) -> bool:
    return not plug.device or (plug.at_server and plug.id is None)


def _height(plug: Plug) -> int:
    return ("server", "leaf", "spine", "core").index(plug.node.role) if plug.node else 4


def _ports_off_design(swap: tuple[Move, Move]) -> int:
    """After the swap."""
    return sum(
        (move.stays.id != move.port.id) + (other.loose.id != move.port.peer)
        for move, other in (swap, swap[::-1])
    )
