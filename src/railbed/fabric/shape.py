"""The arithmetic of a two-tier fabric: how many of everything, or why it cannot be built."""

from dataclasses import dataclass

from railbed.fabric import addressing
from railbed.fabric.graph import counted
from railbed.spec.topology import Spec
from railbed.spec.units import ratio_text


class UnbuildableError(Exception):
    """The arithmetic that fails, and the key of the spec that it is reported at."""

    def __init__(self, arithmetic: str, key: str) -> None:
        super().__init__(arithmetic)
        self.key = key


@dataclass(frozen=True)
class Shape:
    servers_per_unit: int
    units: int
    rails_per_leaf: int
    """One, or all of them."""
    planes: int
    """One, or one per rail."""
    uplinks: int
    """Of each leaf."""
    spines: int
    """Of each plane."""


def two_tiers(spec: Spec, *, rails_per_leaf: int, planes: int) -> Shape:
    servers_per_unit = spec.servers_per_unit or _largest_unit(spec, rails_per_leaf)
    uplinks = _uplinks(spec, servers_per_unit * rails_per_leaf)
    units = -(-spec.servers // servers_per_unit)
    leaves = units * spec.rails // rails_per_leaf
    spines = _spines(spec, leaves // planes, uplinks)
    block = addressing.unit_block_size(servers_per_unit)
    if units * block > addressing.ADDRESSES_PER_RAIL or leaves * uplinks > addressing.MAX_UPLINKS:
        raise UnbuildableError(f"{leaves:,} leaves × {uplinks} uplinks outgrow the address plan", "servers")
    return Shape(servers_per_unit, units, rails_per_leaf, planes, uplinks, spines)


def _largest_unit(spec: Spec, rails_per_leaf: int) -> int:
    ratio = spec.oversubscription
    most = int(spec.switch_ports * ratio / (ratio + 1)) // rails_per_leaf
    for servers in range(most, 0, -1):
        if servers * rails_per_leaf % ratio.numerator == 0:
            return servers
    raise UnbuildableError(
        f"no unit fits a leaf of {counted(spec.switch_ports, 'port')} at {ratio_text(ratio)}: each server "
        f"takes {rails_per_leaf}, and the downlinks must be a multiple of {ratio.numerator}",
        "switch_ports",
    )


def _uplinks(spec: Spec, downlinks: int) -> int:
    uplinks = downlinks / spec.oversubscription
    need = f"{counted(downlinks, 'downlink')} at {ratio_text(spec.oversubscription)} need"
    if uplinks.denominator != 1:
        raise UnbuildableError(f"a leaf's {need} {float(uplinks):.4g} uplinks", "oversubscription")
    if downlinks + uplinks > spec.switch_ports:
        raise UnbuildableError(
            f"a leaf's {need} {uplinks} uplinks: {downlinks + uplinks} ports, "
            f"and a switch has {spec.switch_ports}",
            "servers_per_unit",
        )
    return int(uplinks)


def _spines(spec: Spec, leaves: int, uplinks: int) -> int:
    if leaves > spec.switch_ports:
        raise UnbuildableError(
            f"each spine needs a port for each of {leaves:,} leaves, and a switch has {spec.switch_ports}",
            "servers",
        )
    if spec.spines is None:
        fewest = -(-leaves * uplinks // spec.switch_ports)
        return next(count for count in range(fewest, uplinks + 1) if uplinks % count == 0)
    if spec.spines == 0 or uplinks % spec.spines:
        raise UnbuildableError(
            f"a leaf's {counted(uplinks, 'uplink')} cannot be shared evenly by {spec.spines} spines", "spines"
        )
    if (ports := leaves * uplinks // spec.spines) > spec.switch_ports:
        raise UnbuildableError(
            f"{counted(leaves, 'leaf')} × {uplinks} uplinks over {counted(spec.spines, 'spine')} need "
            f"{ports} ports on each, and a switch has {spec.switch_ports}",
            "spines",
        )
    return spec.spines
