"""The state of a standing lab, as its switches report it."""

import json
from dataclasses import dataclass

from railbed.errors import LabError
from railbed.experiment import injector
from railbed.runtime import commands, routes
from railbed.runtime.home import LabState, try_lock
from railbed.runtime.lifecycle import runtime_of
from railbed.runtime.protocol import Notify
from railbed.runtime.worker import call_inside


@dataclass(frozen=True)
class SwitchStatus:
    name: str
    peers: int
    peers_up: int | None
    """None if its BGP daemon does not answer."""


@dataclass(frozen=True)
class Status:
    name: str
    runtime: str
    summary: str
    converged: bool
    """Whether the kernels hold the routes that the design intends, given the faults."""
    wrong_routes: tuple[str, ...]
    faults: tuple[str, ...]
    switches: tuple[SwitchStatus, ...]


def tidy_after_killed_run(lab: LabState, notify: Notify) -> None:
    if injector.needs_tidying(lab) and (no_run := try_lock(lab.home.path / "run.lock")):
        with no_run:
            notify("healing what an interrupted run left")
            call_inside(runtime_of(lab.home), notify, injector.end_run, lab)


def status_of(lab: LabState, notify: Notify) -> Status:
    faults = injector.active_faults(lab)
    down = injector.combined(faults).down_links
    wrong = call_inside(runtime_of(lab.home), notify, routes.await_routes, lab, down, 0)
    switches = commands.for_each(lab.fabric.switches, lambda switch: _switch_status(lab, switch.name))
    names = tuple(fault.name for fault in faults)
    return Status(
        lab.home.name, lab.runtime, lab.fabric.summary(), not wrong, tuple(wrong), names, tuple(switches)
    )


def _switch_status(lab: LabState, name: str) -> SwitchStatus:
    expected = sum(lab.fabric.by_name[port.far.node].role != "server" for port in lab.fabric.ports_of[name])
    command = runtime_of(lab.home).in_node(lab, name, ["vtysh", "-c", "show bgp ipv4 unicast summary json"])
    try:
        peers = json.loads(commands.run(command, f"asking {name}")).get("peers", {})
    except (LabError, ValueError):
        return SwitchStatus(name, expected, None)
    return SwitchStatus(name, expected, sum(peer["state"] == "Established" for peer in peers.values()))
