"""Putting faults on a live lab, and taking them off.

The faults in force are written down before they are applied, so that whoever comes next can undo
them after a `kill -9`. Ports that two faults hold down come up when the second one heals.
"""

import functools
import operator
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from railbed.experiment.devices import make_ports_follow_wires
from railbed.fabric import addressing
from railbed.fabric.graph import Port
from railbed.faults.fault import Impact
from railbed.files import write_files
from railbed.runtime import routes
from railbed.runtime.home import LabState, locked
from railbed.runtime.lifecycle import convergence_deadline_s
from railbed.runtime.syscalls import network_of

_PERMANENT = 0x80


@dataclass(frozen=True)
class ActiveFault:
    name: str
    impact: Impact
    by_run: bool
    """Whether it ends with the run that made it. The others were made by hand."""


@dataclass(frozen=True)
class _Journal:
    active: tuple[ActiveFault, ...] = ()
    maybe_down: frozenset[int] = frozenset()


def _path(lab: LabState) -> Path:
    return lab.home.path / "faults.json"


@functools.cache
def _codec() -> TypeAdapter[_Journal]:
    return TypeAdapter(_Journal)


def _read(lab: LabState) -> _Journal:
    return _codec().validate_json(_path(lab).read_bytes()) if _path(lab).exists() else _Journal()


def active_faults(lab: LabState) -> tuple[ActiveFault, ...]:
    return _read(lab).active


def needs_tidying(lab: LabState) -> bool:
    journal = _read(lab)
    return journal.maybe_down != combined(fault for fault in journal.active if not fault.by_run).down


def combined(faults: Iterable[ActiveFault]) -> Impact:
    return functools.reduce(operator.or_, (fault.impact for fault in faults), Impact())


def change_faults(lab: LabState, change: Callable[[list[ActiveFault]], Iterable[ActiveFault]]) -> Impact:
    """Bring the lab to the faults that `change` makes of those in force."""
    with locked(lab.home.path / "faults.lock"):
        journal = _read(lab)
        active = tuple(change(list(journal.active)))
        impact = combined(active)
        write_files({_path(lab): _codec().dump_json(_Journal(active, journal.maybe_down | impact.down))})
        _set_ports(lab, impact.down, up=False)
        _set_ports(lab, journal.maybe_down - impact.down, up=True)
        make_ports_follow_wires(lab, journal.maybe_down | impact.down, impact.down_links)
        write_files({_path(lab): _codec().dump_json(_Journal(active, impact.down))})
    return impact


def _set_ports(lab: LabState, numbers: Iterable[int], *, up: bool) -> None:
    from pyroute2 import IPRoute

    by_node: dict[str, list[Port]] = {}
    for port in (lab.fabric.ports[number] for number in sorted(numbers)):
        by_node.setdefault(port.near.node, []).append(port)
    for node, ports in by_node.items():
        with network_of(lab.pids[node]), IPRoute() as kernel:
            for port in ports:
                index = socket.if_nametoindex(port.near.port)
                if up and lab.device(port) == port.near.port:  # going down, it forgot its neighbour
                    far = port.far.address
                    kernel.neigh(
                        "replace", ifindex=index, dst=far, lladdr=addressing.mac(far), state=_PERMANENT
                    )
                kernel.link("set", index=index, state="up" if up else "down")


def converge(lab: LabState, impact: Impact) -> list[str]:
    return routes.await_routes(lab, impact.down_links, convergence_deadline_s(lab.fabric) / 2)


def add_by_hand(lab: LabState, fault: ActiveFault) -> list[str]:
    """Gives the routes that are still wrong after waiting for them, as `heal` does."""
    return converge(lab, change_faults(lab, lambda active: dict.fromkeys([*active, fault])))


def heal(lab: LabState, names: frozenset[str]) -> list[str]:
    return converge(lab, change_faults(lab, lambda active: (f for f in active if f.name not in names)))


def end_run(lab: LabState) -> None:
    ports_change = needs_tidying(lab)
    impact = change_faults(lab, lambda active: (f for f in active if not f.by_run))
    if ports_change:
        converge(lab, impact)
