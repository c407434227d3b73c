"""An InfiniBand subnet, as ibnetdiscover prints it."""

import re
from collections import Counter

from railbed.audit.formats.listing import Entry, Excerpt, Listing
from railbed.audit.formats.speeds import infiniband_bps

_SIGNATURE = re.compile(r'\n(?:# Topology file: generated|(?:Switch|Ca)\s+\d+\s+"[SH]-)')
_NODE = re.compile(r'(?:Switch|Ca|Rt)\s+\d+\s+"([SHR]-\w+)"(?:\s*#\s*"(.*)")?')
_PORT = re.compile(r'\[(\d+)\][^"]*"([SHR]-\w+)"\[(\d+)\][^"]*(?:"(.*)" lid \d+ (\S+))?')
_FACTORY_NAME = re.compile(r"Mellanox|Technologies|ConnectX|Infiniscale|^MT\d{4}|^$", re.IGNORECASE)
_FORMAT = "ibnetdiscover"


def _switch_names(descriptions: dict[str, str]) -> dict[str, str]:
    """A switch with no name of its own goes by its GUID."""
    names = {
        guid: re.sub(r"^MF0;([^:]+):.*/U1$", r"\1", description).strip()
        for guid, description in descriptions.items()
        if guid.startswith("S")
    }
    uses = Counter(names.values())
    return {
        guid: guid if uses[name] > 1 or _FACTORY_NAME.search(name) else name for guid, name in names.items()
    }


def _adapter(description: str, port: str) -> tuple[str, tuple[str, ...]]:
    """An adapter describes itself by its host's name and its own, once the host has told it."""
    if _FACTORY_NAME.search(description.strip()):
        return "", ()
    host, *rest = description.split()
    return host, tuple(name if port == "1" else f"{name}/{port}" for name in rest[-1:])


def read_ibnetdiscover(file: Excerpt) -> list[Listing] | None:
    if not _SIGNATURE.search("\n" + file.text):
        return None
    descriptions: dict[str, str] = {}
    ports: dict[str, dict[str, tuple[int, re.Match[str]]]] = {}
    guid, subnet = "", Listing(file.file, _FORMAT, is_document=True)
    for line, padded in (lines := file.lines()):
        text = padded.lstrip()
        if node := _NODE.match(text):
            guid = node[1]
            descriptions[guid] = node[2] or ""
            ports.setdefault(guid, {})
        elif (
            guid and (port := _PORT.match(text)) and (port[5] or line != lines[-1][0] or "#" not in file.text)
        ):
            if port[5] and not infiniband_bps(port[5]) and "?" not in port[5]:
                raise file.error(line, f"unknown speed '{port[5][:20]}'; is the line cut off?")
            ports[guid][port[1]] = line, port
            descriptions.setdefault(port[2], port[4] or "")
        elif re.match(r"\[\d|(Switch|Ca)\s+\d", text):
            raise file.error(
                line, f"cannot read this line of ibnetdiscover's output; is it cut off? ({text[:80]})"
            )
    switches = _switch_names(descriptions)
    listings = {guid: Listing(file.file, _FORMAT, owner=switches[guid]) for guid in ports if guid in switches}
    for guid, listing in listings.items():
        for line, found in ports[guid].values():
            number, peer, peer_port, _, speed = found.groups()
            if peer not in ports or (peer not in switches and peer_port not in ports[peer]):
                subnet.cut_off = subnet.cut_off or f"line {line} leads to {peer}, whose own lines are missing"
            rate = infiniband_bps(speed or "")
            if peer in switches:
                listing.entries.append(Entry(line, "", number, switches[peer], (peer_port,), rate))
            elif "Aggregation Node" in descriptions[peer]:
                subnet.set_aside += 1
            else:
                host, nic = _adapter(descriptions[peer], peer_port)
                listing.entries.append(Entry(line, "", number, host, nic, rate, peer_is_host=True))
    return [subnet, *listings.values()]
