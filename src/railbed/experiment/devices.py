"""The kernel's devices behind a lab's ports."""

import socket

from railbed.errors import LabError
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
