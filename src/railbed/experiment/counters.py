"""Counting every RoCE packet, by flow and phase, where it enters and leaves each node.

The kernel does the counting, in nftables sets that grow as flows appear.
"""

import socket
import struct
import sys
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
_COUNTED = "size 4000000; flags dynamic; counter;"
_ROCE = f"udp dport {frames.UDP_PORT}"
_FLOW_TYPE = "@th,64,32 . @th,96,32"
_FLOW = "@th,64,32 & 0xffff . @th,96,32 & 0xffffff"  # the BTH's partition key and queue pair


def _ruleset(devices: list[str]) -> str:
    chains = "".join(
        f"""
    chain arriving{start} {{
        type filter hook ingress devices = {{ {", ".join(devices[start : start + _DEVICES_PER_CHAIN])} }} priority -500;
        {_ROCE} update @arriving {{ iif . {_FLOW} }}
    }}"""
        for start in range(0, len(devices), _DEVICES_PER_CHAIN)
    )
    # Arrivals are counted before the IP stack, which would drop a frame from a swapped cable unseen.
    return f"""{_REMOVE}
table netdev {_TABLE} {{
    set arriving {{ typeof iif . {_FLOW_TYPE}; {_COUNTED} }}{chains}
}}
table ip {_TABLE} {{
    set leaving {{ typeof oif . {_FLOW_TYPE}; {_COUNTED} }}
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
        {_ROCE} update @leaving {{ oif . {_FLOW} }}
    }}
}}
"""


def install(lab: LabState) -> None:
    def on(node: str) -> None:
        ruleset = _ruleset([port.near.port for port in lab.fabric.ports_of[node]])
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


def elements(kernel: Netlink, family: int, name: str) -> Iterator[tuple[bytes, int, int]]:
    """Each key of a set, with its packets and bytes."""
    try:
        answers = kernel.dump(_GET_ELEMENTS, _set_named(family, name))
    except FileNotFoundError:
        return  # someone flushed the rules; the checks notice the packets that nobody saw
    for answer in answers:
        for _, element in each_attribute(attributes(answer, 4).get(3, b"")):
            found = attributes(element)
            counter = attributes(attributes(found[7])[2])
            yield found[1][4:], int.from_bytes(counter[2]), int.from_bytes(counter[1])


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
    found: dict[int, dict[tuple[int, int, bool], Sighting]] = defaultdict(dict)
    for node, pid in lab.pids.items():
        ports = ports_by_index(lab, node)
        with Netlink(pid, NETFILTER) as kernel:
            for family, name in ((NETDEV, "arriving"), (IP, "leaving")):
                for key, packets, size in elements(kernel, family, name):
                    if (port := ports.get(int.from_bytes(key[:4], sys.byteorder))) is not None:
                        phase, flow = (
                            frames.DEFAULT_PARTITION - int.from_bytes(key[4:8]),
                            int.from_bytes(key[8:12]),
                        )
                        # A set that is rehashed while it is read gives some keys twice.
                        found[flow][phase, port, family == IP] = Sighting(
                            phase, port, family == IP, packets, size
                        )
    return {flow: sorted(seen.values()) for flow, seen in found.items()}
