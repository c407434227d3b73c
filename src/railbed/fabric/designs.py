"""The designs. Each is a choice of what a leaf serves and which leaves share spines."""

from collections.abc import Callable

from railbed.fabric.shape import Shape, two_tiers
from railbed.spec.topology import Design, Spec


def _rail_optimized(spec: Spec) -> Shape:
    return two_tiers(spec, rails_per_leaf=1, planes=1)


def _planes(spec: Spec) -> Shape:
    return two_tiers(spec, rails_per_leaf=1, planes=spec.rails)


def _rail_only(spec: Spec) -> Shape:
    if spec.servers > spec.switch_ports:
        return _planes(spec)
    return Shape(spec.switch_ports, units=1, rails_per_leaf=1, planes=spec.rails, uplinks=0, spines=0)


def _clos(spec: Spec) -> Shape:
    return two_tiers(spec, rails_per_leaf=spec.rails, planes=1)


DESIGNS: dict[Design, Callable[[Spec], Shape]] = {
    "rail-optimized": _rail_optimized,
    "planes": _planes,
    "rail-only": _rail_only,
    "clos": _clos,
}
