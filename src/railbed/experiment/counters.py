"""Counting every RoCE packet, by flow and phase, where it enters and leaves each node.

The kernel does the counting, in nftables sets that grow as flows appear.
"""

import socket
import struct
from collections import defaultdict
from collections.abc import Iterator

from railbed.experiment.devices import ports_by_index
from railbed.record.flows import Sighting
from railbed.roce import frames
from railbed.runtime import commands, netlink
from railbed.runtime.home import LabState
from railbed.runtime.netlink import NETFILTER, Netlink, attribute, attributes, each_attribute, nested

MARK_LEVELS = 64
IP, NETDEV = 2, 5
_TABLE = "railbed"
_NEW_ELEMENTS, _GET_ELEMENTS, _DELETE_ELEMENTS = 0xA0C, 0xA0D, 0xA0E
_BATCH_BEGIN, _BATCH_END = 0x10, 0x11
_DEVICES_PER_CHAIN = 250

# Declaring a table first lets it be deleted whether or not it was there.
_REMOVE = "".join(f"table {family} {_TABLE}\ndelete table {family} {_TABLE}\n" for family in ("ip", "netdev"))
_COUNTED = "size 100000; flags dynamic; counter;"
# A counter takes per-CPU memory, which runs out when thousands of flows appear at once, and packets
# go uncounted. A quota does not. It counts bytes only, so the packet's length is part of the key.
_METERED = "size 8000000; flags dynamic;"
_METER = "quota until 1000000000 mbytes"
_ROCE = f"udp dport {frames.UDP_PORT}"
_FLOW_TYPE = "meta length . @th,64,32 . @th,96,32"
_FLOW = "meta length . @th,64,32 & 0xffff . @th,96,32 & 0xffffff"  # partition key and queue pair


def _ruleset(devices: list[str]) -> str:
    parts = [
        ", ".join(devices[n : n + _DEVICES_PER_CHAIN]) for n in range(0, len(devices), _DEVICES_PER_CHAIN)
    ]
    chains = "".join(
        f"""
    chain arriving{number} {{
        type filter hook ingress devices = {{ {part} }} priority -500;
        {_ROCE} update @arriving {{ iif . {_FLOW} {_METER} }}
    }}"""
        for number, part in enumerate(parts)
    )
    # Arrivals are counted before the IP stack, which would drop a frame from a swapped cable unseen.
    return f"""{_REMOVE}
table netdev {_TABLE} {{
    set arriving {{ typeof iif . {_FLOW_TYPE}; {_METERED} }}{chains}
}}
table ip {_TABLE} {{
    set leaving {{ typeof oif . {_FLOW_TYPE}; {_METERED} }}
    set forwarded {{ typeof iif . oif; {_COUNTED} }}
    set marked {{ typeof oif; {_COUNTED} }}
    set marking {{ typeof oif . numgen random mod {MARK_LEVELS}; }}
    chain lossless {{
        type filter hook forward priority 500;
        ip dscp != {frames.LOSSLESS_DSCP} accept
        update @forwarded {{ iif . oif }}
        ip ecn ect0 oif . numgen random mod {MARK_LEVELS} @marking ip ecn set ce update @marked {{ oif }}
    }}
    chain leaving {{
        type filter hook postrouting priority 500;
        {_ROCE} update @leaving {{ oif . {_FLOW} {_METER} }}
    }}
}}
"""


def install(lab: LabState) -> None:
    def on(node: str) -> None:
        ruleset = _ruleset([lab.device(port) for port in lab.fabric.ports_of[node]])
        commands.run_in_network(lab.pids[node], ["nft", "-f", "-"], f"counting on {node}", ruleset)

    commands.for_each(lab.pids, on)


def remove(lab: LabState) -> None:
    commands.for_each(
        lab.pids.values(), lambda pid: commands.run_in_network(pid, ["nft", "-f", "-"], "tidying", _REMOVE)
    )


def _set_named(family: int, name: str) -> bytes:
    return (
        struct.pack("B3x", family)
        + attribute(1, _TABLE.encode() + b"\0")
        + attribute(2, name.encode() + b"\0")
    )


def _elements(kernel: Netlink, family: int, name: str) -> dict[bytes, dict[int, bytes]]:
    """Each key of a set, with the attributes of its counter or quota."""
    try:
        answers = kernel.dump(_GET_ELEMENTS, _set_named(family, name))
    except FileNotFoundError:
        return {}  # someone flushed the rules; the checks notice the packets that nobody saw
    listed = (each_attribute(attributes(answer, 4).get(3, b"")) for answer in answers)
    elements = (attributes(element) for part in listed for _, element in part)
    return {element[1][4:]: attributes(attributes(element[7])[2]) for element in elements}


def forwarded(kernel: Netlink) -> Iterator[tuple[int, int, int, int]]:
    """Of the lossless priority: the interface in, the interface out, packets and bytes."""
    for key, counter in _elements(kernel, IP, "forwarded").items():
        ingress, egress = struct.unpack("II", key)
        yield ingress, egress, int.from_bytes(counter[2]), int.from_bytes(counter[1])


def marks(kernel: Netlink) -> Iterator[tuple[int, int]]:
    """Each interface, and the packets that it marked."""
    for key, counter in _elements(kernel, IP, "marked").items():
        yield struct.unpack("I", key)[0], int.from_bytes(counter[2])


def set_mark_level(kernel: Netlink, index: int, old: int, new: int) -> None:
    """A device marks `new` in MARK_LEVELS of its packets: those whose random number is in the set."""
    keys = (
        nested(1, nested(1, attribute(1, struct.pack("II", index, n)))) for n in range(*sorted((old, new)))
    )
    change = _set_named(IP, "marking") + nested(3, *keys)
    batch = struct.pack("!BBH", socket.AF_UNSPEC, 0, 10)
    kernel.ask(
        netlink.message(_BATCH_BEGIN, netlink.REQUEST, batch)
        + netlink.message(
            _NEW_ELEMENTS if new > old else _DELETE_ELEMENTS, netlink.REQUEST | netlink.ACKNOWLEDGE, change
        )
        + netlink.message(_BATCH_END, netlink.REQUEST, batch)
    )


def sightings(lab: LabState) -> dict[int, list[Sighting]]:
    """By flow."""
    totals: dict[tuple[int, int, int, bool], list[int]] = defaultdict(lambda: [0, 0])
    for node, pid in lab.pids.items():
        ports = ports_by_index(lab, node)
        with Netlink(pid, NETFILTER) as kernel:
            for family, name in ((NETDEV, "arriving"), (IP, "leaving")):
                for key, quota in _elements(kernel, family, name).items():
                    index, length = struct.unpack_from("II", key)
                    partition, flow = struct.unpack_from("!II", key, 8)
                    if index in ports:
                        total = totals[flow, frames.DEFAULT_PARTITION - partition, ports[index], family == IP]
                        size = int.from_bytes(quota[4])
                        total[0] += size // length
                        total[1] += size
    found: dict[int, list[Sighting]] = defaultdict(list)
    for (flow, phase, port, leaving), (packets, size) in sorted(totals.items()):
        found[flow].append(Sighting(phase, port, leaving, packets, size))
    return found
