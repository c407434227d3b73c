"""The commands for a standing lab."""

import dataclasses
import signal
from typing import TYPE_CHECKING

import click

from railbed.cli import options
from railbed.cli.progress import showing_progress
from railbed.errors import InputError

if TYPE_CHECKING:
    from railbed.experiment.status import Status
    from railbed.faults.fault import Fault


@click.command()
@click.argument("spec", default="small")
@click.option("--lab", metavar="NAME", help="The lab's name. The default is the spec's.")
@options.runtime
@options.as_json
def up(spec: str, lab: str | None, runtime: str, as_json: bool) -> None:
    """Start a lab, and return when its routes have converged."""
    from railbed.api import entry

    with showing_progress() as notify:
        live = entry.up(spec, name=lab, runtime=runtime, progress=notify)
    fields = {
        "name": live.name,
        "runtime": live.runtime,
        "nodes": list(live.fabric.by_name),
        "converged": True,
    }
    options.answer(as_json, fields, f"{live.name} is up on {live.runtime}: {live.fabric.summary()}")


def _status_text(status: "Status") -> str:
    from railbed.runtime.routes import summarize

    up, peers = (
        sum(each.peers_up or 0 for each in status.switches),
        sum(each.peers for each in status.switches),
    )
    lines = [
        f"{status.name} is up on {status.runtime}: {status.summary}",
        f"  BGP:    {up // 2} of {peers // 2} sessions are established",
        *(
            f"            {each.name}: "
            + ("BGP does not answer" if each.peers_up is None else f"{each.peers_up} of {each.peers}")
            for each in status.switches
            if each.peers_up != each.peers
        ),
        f"  routes: {summarize(list(status.wrong_routes)) or 'converged'}",
        f"  faults: {', '.join(status.faults) or 'none'}",
    ]
    return "\n".join(lines)


@click.command()
@options.lab
@options.as_json
def status(lab: str | None, as_json: bool) -> None:
    """Show the standing labs: their BGP sessions, routes and faults."""
    from railbed.api import entry

    found = [entry.attach(name).status() for name in ([lab] if lab else entry.standing_labs())]
    text = "\n".join(map(_status_text, found)) or "no lab is up"
    options.answer(as_json, {"labs": [dataclasses.asdict(each) for each in found]}, text)


@click.command("exec")
@click.argument("node")
@click.argument("command", nargs=-1, required=True)
@options.lab
@options.as_json
def execute(node: str, command: tuple[str, ...], lab: str | None, as_json: bool) -> int:
    """Run a command in a node: railbed exec leaf-u0-r0 -- vtysh"""
    from railbed.api import entry

    live = entry.attach(lab)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
    done = live.exec(node, command, capture=as_json)
    code = done.returncode if done.returncode >= 0 else 128 - done.returncode
    if as_json:
        options.answer(True, {"exit_code": code, "stdout": done.stdout, "stderr": done.stderr}, "")
    return code


def _fault(words: tuple[str, ...], speed: str | None) -> "Fault":
    from railbed.faults.catalogue import parse_fault

    kind, *targets = words
    if not targets:
        raise InputError(f"name what to fail after '{kind}', like: link-down leaf-u0-r1 spine0")
    return parse_fault({kind: targets if targets[1:] else targets[0]} | ({"speed": speed} if speed else {}))


_speed = click.option("--speed", metavar="RATE", help="For link-slow.")


@click.command()
@click.argument("fault", nargs=-1)
@_speed
@options.lab
@options.as_json
def fail(fault: tuple[str, ...], speed: str | None, lab: str | None, as_json: bool) -> None:
    """Hold a fault until `heal`. By default, one leaf loses one spine.

    \b
    railbed fail link-down leaf-u0-r1 spine0
    railbed fail switch-down leaf-u1-r2
    railbed fail link-slow server0 leaf-u0-r0 --speed 100G
    """
    from railbed.api import entry
    from railbed.faults.defaults import some_link

    live = entry.attach(lab)
    chosen = _fault(fault, speed) if fault else some_link(live.fabric)
    live.fail(chosen)
    options.answer(
        as_json, {"name": live.name, "fault": str(chosen)}, f"{chosen} is in force, and routes have converged"
    )


@click.command()
@click.argument("fault", nargs=-1)
@_speed
@options.lab
@options.as_json
def heal(fault: tuple[str, ...], speed: str | None, lab: str | None, as_json: bool) -> None:
    """Undo all faults, or one written as for `fail`."""
    from railbed.api import entry

    live = entry.attach(lab)
    healed = live.heal(*[_fault(fault, speed)] if fault else [])
    text = f"healed {', '.join(healed)}; routes have converged" if healed else "no fault was in force"
    options.answer(as_json, {"name": live.name, "healed": healed}, text)


@click.command()
@options.lab
@click.option("--all", "every", is_flag=True, help="Stop all standing labs.")
@options.as_json
def down(lab: str | None, every: bool, as_json: bool) -> None:
    """Stop a lab, and clear what a killed command left."""
    from railbed.api import entry
    from railbed.runtime import lifecycle

    running = [state.home.name for state in lifecycle.running()]
    standing = entry.standing_labs()
    names = [lab] * (lab in running) if lab else standing if every or not standing else [None]
    stopped = []
    for name in names:
        live = entry.attach(name)
        live.down()
        stopped.append(live.name)
    others = f"; these are: {', '.join(standing)}" if standing else ""
    nothing = f"no lab named '{lab}' is up{others}" if lab else "no lab is up"
    options.answer(as_json, {"stopped": stopped}, f"stopped {', '.join(stopped)}" if stopped else nothing)


COMMANDS = [up, status, execute, fail, heal, down]
