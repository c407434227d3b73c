"""A SONiC switch's config_db.json."""

import json

from railbed.fabric.graph import End, Fabric, Node
from railbed.render.linux import MTU


def port_name(end: End) -> str:
    return f"Ethernet{4 * (end.number - 1)}"


def config_db(fabric: Fabric, switch: Node) -> str:
    ports = fabric.ports_of[switch.name]
    speed = str(fabric.spec.link_speed // 10**6)
    tables = {
        "DEVICE_METADATA": {"localhost": {"hostname": switch.name, "bgp_asn": str(switch.asn)}},
        "PORT": {port_name(p.near): {"admin_status": "up", "mtu": str(MTU), "speed": speed} for p in ports},
        "INTERFACE": {
            key: {}
            for port in ports
            for key in (port_name(port.near), f"{port_name(port.near)}|{port.near.address}/31")
        },
        "LOOPBACK_INTERFACE": {"Loopback0": {}, f"Loopback0|{switch.loopback}/32": {}},
    }
    return json.dumps(tables, indent=2) + "\n"
