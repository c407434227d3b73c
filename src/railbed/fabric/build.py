"""From a spec to its nodes and links."""

from collections.abc import Iterator

from railbed.fabric import addressing
from railbed.fabric.designs import DESIGNS
from railbed.fabric.graph import End, Fabric, Link, Node
from railbed.fabric.nearest import describe, nearest_changes
from railbed.fabric.shape import Shape, UnbuildableError
from railbed.spec.topology import Spec

MAX_LINKS = 300_000


def shape_of(spec: Spec) -> Shape:
    try:
        return DESIGNS[spec.design](spec)
    except UnbuildableError as problem:
        changes = ", or ".join(map(describe, nearest_changes(spec))) or "fewer servers or rails"
        message = f"this spec cannot be built: {problem}. The nearest that can has {changes}"
        raise spec.error(message, problem.key) from None


def build_fabric(spec: Spec) -> Fabric:
    shape = shape_of(spec)
    leaf_count = shape.units * spec.rails // shape.rails_per_leaf
    if (total := spec.servers * spec.rails + leaf_count * shape.uplinks) > MAX_LINKS:
        raise spec.error(f"this spec has {total:,} links; the limit is {MAX_LINKS:,}", "servers")
    servers = [Node(f"server{n}", "server", unit=n // shape.servers_per_unit) for n in range(spec.servers)]
    leaves = [_leaf(spec, shape, index) for index in range(leaf_count)]
    planes = [[_spine(spec, plane, n) for n in range(shape.spines)] for plane in range(shape.planes)]
    nodes = (*servers, *leaves, *(spine for plane in planes for spine in plane))
    return Fabric(spec, nodes, (*_downlinks(spec, shape, leaves), *_uplinks(shape, leaves, planes)))


def _leaf(spec: Spec, shape: Shape, index: int) -> Node:
    unit, first = divmod(index * shape.rails_per_leaf, spec.rails)
    rails = range(first, first + shape.rails_per_leaf)
    rail = None if spec.design == "clos" else first
    return Node(
        f"leaf{unit}" if rail is None else f"leaf-u{unit}-r{rail}",
        "leaf",
        rail=rail,
        unit=unit,
        asn=addressing.leaf_asn(unit, first),
        loopback=addressing.leaf_loopback(index),
        prefixes=tuple(addressing.unit_prefix(each, unit, shape.servers_per_unit) for each in rails),
    )


def _spine(spec: Spec, plane: int, index: int) -> Node:
    rail = plane if spec.design in ("planes", "rail-only") else None
    return Node(
        f"spine{index}" if rail is None else f"spine-r{rail}-{index}",
        "spine",
        rail=rail,
        asn=addressing.spine_asn(plane),
        loopback=addressing.spine_loopback(plane, index),
    )


def _downlinks(spec: Spec, shape: Shape, leaves: list[Node]) -> Iterator[Link]:
    for server in range(spec.servers):
        unit, slot = divmod(server, shape.servers_per_unit)
        for rail in range(spec.rails):
            leaf, offset = divmod(unit * spec.rails + rail, shape.rails_per_leaf)
            nic, gateway = addressing.nic_link(rail, server, shape.servers_per_unit)
            yield Link(
                End(f"server{server}", f"eth{rail + 1}", nic),
                End(leaves[leaf].name, f"eth{slot * shape.rails_per_leaf + offset + 1}", gateway),
            )


def _uplinks(shape: Shape, leaves: list[Node], planes: list[list[Node]]) -> Iterator[Link]:
    first_port = shape.servers_per_unit * shape.rails_per_leaf + 1
    for index, leaf in enumerate(leaves):
        place, plane = divmod(index, shape.planes)
        for uplink in range(shape.uplinks):
            parallel = shape.uplinks // shape.spines
            spine, offset = divmod(uplink, parallel)
            lower, upper = addressing.uplink(index * shape.uplinks + uplink)
            yield Link(
                End(leaf.name, f"eth{first_port + uplink}", lower),
                End(planes[plane][spine].name, f"eth{place * parallel + offset + 1}", upper),
            )
