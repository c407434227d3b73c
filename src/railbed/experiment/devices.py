"""The kernel's devices behind a lab's ports."""

import socket
from collections import defaultdict
from collections.abc import Set

from railbed.errors import LabError
from railbed.fabric import addressing
from railbed.runtime import commands
from railbed.runtime.home import LabState
from railbed.runtime.syscalls import network_of


def ports_by_index(lab: LabState, node: str) -> dict[int, int]:
    """From a node's interface indexes to port ids."""
    with network_of(lab.pids[node]):
        indexes = {name: index for index, name in socket.if_nameindex()}
    ports = lab.fabric.ports_of[node]
    for port in ports:
        if lab.device(port) not in indexes:
            raise LabError(f"{node} has lost its interface {lab.device(port)}; start the lab again")
    return {indexes[lab.device(port)]: port.id for port in ports}


def make_ports_follow_wires(lab: LabState, touched: Set[int], down_links: Set[int]) -> None:
    """A real port notices a lost signal at once. One of SONiC-VS may go on until BGP's hold time is over."""
    batches: dict[str, str] = defaultdict(str)
    for port in (lab.fabric.ports[end] for end in sorted({*touched, *(number ^ 1 for number in touched)})):
        if (device := lab.device(port)) == port.near.port:
            continue
        far = port.far.address
        batches[port.near.node] += (
            f"link set dev {device} down\n"
            if port.link in down_links
            else f"neighbour replace {far} lladdr {addressing.mac(far)} nud permanent dev {device}\n"
            f"link set dev {device} up\n"
        )
    for node, batch in batches.items():
        commands.run_in_network(lab.pids[node], ["ip", "-batch", "-"], f"setting the ports of {node}", batch)
