"""A table with a cable in each row: a cut sheet, or NetBox's cables."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from railbed.audit.formats.listing import Entry, Listing
from railbed.audit.formats.speeds import speed_bps
from railbed.errors import InputError

Row = tuple[int, list[str]]
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 500

_SIDES = {
    **dict.fromkeys(("a", "1", "src", "source", "from", "local", "near", "start", "origin"), 0),
    **dict.fromkeys(("b", "z", "2", "dst", "dest", "destination", "to", "remote", "far", "target"), 1),
    **dict.fromkeys(("peer", "neighbor", "neighbour"), 1),
}
_DEVICE = {
    "device",
    "dev",
    "host",
    "hostname",
    "node",
    "server",
    "switch",
    "leaf",
    "spine",
    "system",
    "equipment",
}
_PORT = {"port", "interface", "intf", "int", "if", "iface", "nic", "hca", "termination"}
_SPEED = {"speed", "rate", "bandwidth", "gbps", "mbps"}
_FILLER = {"side", "end", "name", "id", "no", "number", "num"}
_NOT_LAID = re.compile(
    r"planned|^down|decommission|disconnected|removed|not (connected|installed)", re.IGNORECASE
)
_NO_DATA = re.compile("power|console", re.IGNORECASE)
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d{1,2}[-. ][A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d{1,2}([/.])\d{1,2}\1\d{4}"
)


class _Columns(NamedTuple):
    ends: tuple[int, ...]
    """A device, its port, the other device and its port."""
    speed: int | None
    status: int | None
    kinds: list[int]
    headings: list[str]


def _words(heading: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[ABZ])(?=[A-Z][a-z])", " ", heading)
    return set(re.findall(r"[a-z]+|\d+", spaced.lower()))


def _by_side(columns: list[int], words: list[set[str]]) -> list[int]:
    """Two columns in the order of their sides: by their headings, or else as they stand."""
    sides = [
        next((_SIDES[word] for word in sorted(words[column]) if word in _SIDES), None) for column in columns
    ]
    return columns[::-1] if sides[0] != sides[1] and (sides[0] == 1 or sides[1] == 0) else columns


def _alike(device: set[str], port: set[str]) -> bool:
    return bool(
        device & port - _FILLER or (device & {"host", "hostname", "server"} and port & {"nic", "hca"})
    )


def _columns(headings: list[str], where: str) -> _Columns | None:
    words = [_words(heading[:80]) for heading in headings]
    known = _DEVICE | _PORT | _FILLER | _SIDES.keys()
    plain = [column for column, own in enumerate(words) if own and own <= known]
    ports = [column for column in plain if words[column] & _PORT]
    devices = [column for column in plain if words[column] & _DEVICE and column not in ports]
    sided = [column for column in plain if words[column] & _SIDES.keys() and column not in ports + devices]
    if len(devices) == 2 and not ports:
        ports = [column for column in sided if "name" in words[column]]  # NetBox's side_a_name
    elif len(devices) < 2:
        devices = sorted(devices + sided)
    devices, ports = (
        [column for column in found if "id" not in words[column]] if len(found) > 2 else found
        for found in (devices, ports)
    )
    if not devices and sum("termination" in words[column] for column in ports) == 2:
        raise InputError(f"{where}: this export from NetBox lacks Device A and Device B; export 'All Data'")
    if len(devices) < 2 or len(ports) < 2:
        return None
    if len(devices) > 2 or len(ports) > 2:
        names = ", ".join(f"'{headings[column]}'" for column in (devices if len(devices) > 2 else ports))
        raise InputError(f"{where}: cannot tell which two of {names} are the cable's ends; rename the others")
    if all(words[column] & _SIDES.keys() for column in devices + ports):
        devices, ports = _by_side(devices, words), _by_side(ports, words)
    elif _alike(words[devices[0]], words[ports[1]]) or _alike(words[devices[1]], words[ports[0]]):
        ports.reverse()
    return _Columns(
        (devices[0], ports[0], devices[1], ports[1]),
        next((column for column, own in enumerate(words) if own & _SPEED), None),
        next((column for column, own in enumerate(words) if "status" in own), None),
        [column for column, own in enumerate(words) if own - {"side", "a", "b", "cable"} == {"type"}],
        headings,
    )


def _entry(line: int, cells: list[str], columns: _Columns) -> Entry | None:
    """None for a row that holds no cable: a heading, a total or a spare port."""
    device, port, peer, peer_port = ends = [cells[column] for column in columns.ends]
    if not (device or port) or not (peer or peer_port) or not (port or peer_port):
        return None
    for column, cell in zip(columns.ends, ends, strict=True):
        if not cell:
            raise ValueError(f"'{columns.headings[column]}' is empty; each row needs both ends in full")
    for cell in (port, peer_port):
        if _DATE.fullmatch(cell) and not cell.lower().startswith(("hca", "eth", "nic")):
            raise ValueError(
                f"the spreadsheet has turned a port into the date {cell}; format the column as text"
            )
        if "," in cell:
            raise ValueError(
                f"'{cell[:60]}' is several ports; give each link of a breakout cable its own row"
            )
    speed = (
        None if columns.speed is None else speed_bps(cells[columns.speed], columns.headings[columns.speed])
    )
    return Entry(line, device, port, peer, (peer_port,), speed)


def read_cut_sheet(file: Path, rows: Iterable[Row], *, sheet: str = "", open_line: int = 0) -> Listing | None:
    filled = (
        (line, [" ".join(cell.split()) for cell in cells[:MAX_COLUMNS]]) for line, cells in rows if any(cells)
    )
    within = f" (sheet '{sheet}')" if sheet else ""
    for line, cells in itertools.islice(filled, MAX_TITLE_ROWS):
        if columns := _columns(cells, f"{file}:{line}{within}"):
            break
    else:
        return None
    is_netbox = not {"side_a_name", "Termination A"}.isdisjoint(columns.headings)
    listing = Listing(
        file, "NetBox cables" if is_netbox else "cut sheet", is_document=True, open_line=open_line
    )
    width, above = len(columns.headings), columns.headings
    for line, cells in filled:
        speeds = [row[columns.speed] for row in (cells, above) if columns.speed == len(row) - 1 == width - 1]
        shortened = len(speeds) == 2 and speeds[0] != speeds[1] and speeds[1].startswith(speeds[0])
        if line == open_line and (shortened or 1 < len(cells) < len(above)):
            listing.cut_off = f"line {line} stops short"
            break
        above, cells = cells, cells + [""] * (width - len(cells))
        if cells[:width] == columns.headings:
            continue
        not_laid = columns.status is not None and _NOT_LAID.search(cells[columns.status])
        if not_laid or any(_NO_DATA.search(cells[kind]) for kind in columns.kinds):
            listing.set_aside += 1
            continue
        try:
            listing.entries += filter(None, [_entry(line, cells, columns)])
        except ValueError as error:
            raise InputError(f"{file}:{line}{within}: {error}") from None
    return listing
