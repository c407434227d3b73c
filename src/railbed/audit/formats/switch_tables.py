"""The tables of LLDP neighbours that SONiC, Arista EOS, NX-OS and Junos print."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from railbed.audit.formats.listing import Entry, Excerpt, Listing

_Rows = list[tuple[int, str]]
_TOTAL = re.compile(r"\s*Total entries displayed: *(\d{1,9})")
_RULE = re.compile(r"[-\s]+$|\{\w+(:\d+)?\}$")
_NO_NAME = "?"
_MAX_ROW = 1000
"""LLDP's names and descriptions have 255 bytes at most, and the templates are slow on much longer rows."""


class _Dialect(NamedTuple):
    name: str
    header: re.Pattern[str]
    entries: Callable[[Excerpt, str, _Rows], Iterator[Entry]]
    has_total: bool


def _unreadable(output: Excerpt, line: int, row: str) -> Exception:
    return output.error(line, f"cannot read this row of the table; is it cut off? ({row.strip()[:80]})")


def _sonic(output: Excerpt, header: str, rows: _Rows) -> Iterator[Entry]:
    """Any cell but the first may be empty or hold spaces, so cells are found by their place."""
    starts = [word.start() for word in re.finditer(r"\S+", header.strip())]
    for line, indented in rows:
        row = indented.strip()
        if all(row[start - 1 : start] in ("", " ") for start in starts[1:]) and "\t" not in row + header:
            cells = [row[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]
        else:
            cells = row.split("\t") if "\t" in row else row.split(maxsplit=4)
            if cells[3:] and not re.fullmatch("[A-Z]{0,6}", cells[3].strip()):
                cells[3:] = ["", " ".join(cells[3:])]
        port, peer, port_id, _, description = [cell.strip() for cell in (*cells, "", "", "", "")][:5]
        if not port_id or " " in port:
            raise _unreadable(output, line, row)
        yield Entry(line, "", port, peer, tuple(filter(None, (port_id, description))))


@cache
def _template(platform: str) -> Any:
    import textfsm

    with (
        resources.files("ntc_templates") / f"templates/{platform}_show_lldp_neighbors.textfsm"
    ).open() as file:
        return textfsm.TextFSM(file)


def _by_template(platform: str, output: Excerpt, header: str, rows: _Rows) -> Iterator[Entry]:
    """Row by row, because a template may pass over a row in silence. It wants one word in each cell."""
    import textfsm

    parser = _template(platform)
    columns = [
        parser.header.index(name) for name in ("LOCAL_INTERFACE", "NEIGHBOR_NAME", "NEIGHBOR_INTERFACE")
    ]
    parser.Reset()
    parser.ParseText(header.strip(), eof=False)
    for count, (line, row) in enumerate(rows):
        try:
            record = parser.ParseText(row.strip(), eof=False)[count]
        except (textfsm.TextFSMError, IndexError):
            raise _unreadable(output, line, row) from None
        port, peer, peer_port = (record[column] for column in columns)
        yield Entry(line, "", port, "" if peer == _NO_NAME else peer, (peer_port,))


def _arista(output: Excerpt, header: str, rows: _Rows) -> Iterator[Entry]:
    def mended(row: str) -> str:
        port, *middle, ttl = [*row.split(), ""] if len(row.split()) == 1 else row.split()
        if not middle or not ttl.isdigit():
            return port
        peer = middle.pop(0) if len(middle) > 1 else _NO_NAME
        return f"{port} {peer} {''.join(middle).strip(chr(34)) or _NO_NAME} {ttl}"

    return _by_template("arista_eos", output, header, [(line, mended(row)) for line, row in rows])


def _nxos(output: Excerpt, header: str, rows: _Rows) -> Iterator[Entry]:
    """A long name stands on a line of its own, or touches the next cell."""
    whole, name = [], ""
    for line, row in rows:
        if len(row.split()) == 1 and not name:
            name = row.strip()
            continue
        found = re.fullmatch(r"(\S*?)\s*((?:Eth|mgmt)[\d/]+)\s+(\d+)\s+(?:[A-Z,]+\s+)?(\S.*)", row.strip())
        if not found or (name and found[1]):
            raise _unreadable(output, line, row)
        peer = (name or found[1]).partition("(")[0] or _NO_NAME
        whole.append((line, f"{peer} {found[2]} {found[3]} R  {found[4].replace(' ', '')}"))
        name = ""
    return _by_template("cisco_nxos", output, header, whole)


def _junos(output: Excerpt, header: str, rows: _Rows) -> Iterator[Entry]:
    """'Port info' may be a description with spaces, and the name may be missing."""
    name_start = header.strip().index("System")

    def mended(row: str) -> str:
        words = row.split()
        if "Parent" not in header:
            words.insert(1, "-")
        if len(words) == 4 or (len(row.strip()) < name_start and "  " in row):
            words.append(_NO_NAME)
        return " ".join([*words[:3], "_".join(words[3:-1]), words[-1]]) if words[4:] else row

    full_header = "Local Interface Parent Interface Chassis Id Port info System Name"
    return _by_template("juniper_junos", output, full_header, [(line, mended(row)) for line, row in rows])


def _header(words: str) -> re.Pattern[str]:
    return re.compile(r"^[ \t]*" + words.replace(" ", r"[ \t]+") + r"[ \t]*$", re.MULTILINE)


_DIALECTS = (
    _Dialect(
        "SONiC", _header("LocalPort RemoteDevice RemotePortID Capability RemotePortDescr"), _sonic, True
    ),
    _Dialect("Arista EOS", _header("Port Neighbor Device ID Neighbor Port ID TTL"), _arista, False),
    _Dialect("NX-OS", _header("Device ID Local Intf Hold-time Capability Port ID"), _nxos, True),
    _Dialect(
        "Junos",
        _header("Local Interface (?:Parent Interface )?Chassis Id Port info System Name"),
        _junos,
        False,
    ),
)


def read_switch_table(output: Excerpt) -> Listing | None:
    for dialect in _DIALECTS:
        if header := dialect.header.search(output.text):
            break
    else:
        return None
    if second := dialect.header.search(output.text, header.end()):
        raise output.second_output(output.line_at(second.start()))
    rows, total = [], None
    for line, row in Excerpt(output.file, output.text[header.end() :], output.line_at(header.end())).lines():
        if total := _TOTAL.match(row):
            break
        if re.match(r"Connection to \S+ closed|Script done|(logout|exit)$", row):
            break
        if len(row) > _MAX_ROW:
            raise output.error(line, f"this row is longer than the limit of {_MAX_ROW:,} characters")
        if not _RULE.match(row):
            rows.append((line, row))
    listing = Listing(output.file, f"{dialect.name} LLDP table")
    if dialect.has_total and not total:
        listing.cut_off = "the table does not end with 'Total entries displayed'"
        del rows[-1:]
    listing.entries = list(dialect.entries(output, header[0], rows))
    if total and int(total[1]) != len(listing.entries):
        listing.cut_off = f"the table has {len(listing.entries)} rows, and its last line counts {total[1]}"
    return listing
