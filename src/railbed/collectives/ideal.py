"""The model's lower bound on a schedule's time: its busiest resource, with perfect load balancing."""

from collections import defaultdict
from collections.abc import Sequence

from railbed.collectives.lanes import Lane
from railbed.collectives.wire import wire_bytes
from railbed.fabric.graph import Fabric


def nic_rate_bps(fabric: Fabric) -> int:
    return min(fabric.spec.link_speed, fabric.spec.pcie_speed or fabric.spec.link_speed)


def transfer_fabric_s(fabric: Fabric, lanes: Sequence[Lane]) -> float:
    uplinks = {
        leaf.name: sum(port.faces_up for port in fabric.ports_of[leaf.name]) for leaf in fabric.switches
    }
    seconds: dict[tuple[object, str], float] = defaultdict(float)
    for lane in lanes:
        if lane.nic is None:
            time = 8 * lane.steps * lane.step_bytes / fabric.spec.scale_up_speed
            seconds[lane.source, "scale-up out"] += time
            seconds[lane.target, "scale-up in"] += time
            continue
        bits = 8 * lane.steps * wire_bytes(lane.step_bytes)
        seconds[lane.nic, "out"] += bits / nic_rate_bps(fabric)
        seconds[lane.target, "in"] += bits / nic_rate_bps(fabric)
        first, last = fabric.leaf(lane.nic), fabric.leaf(lane.target)
        if first != last:
            seconds[first, "out"] += bits / fabric.spec.link_speed / uplinks[first]
            seconds[last, "in"] += bits / fabric.spec.link_speed / uplinks[last]
    return max(seconds.values(), default=0.0)
