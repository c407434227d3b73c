"""A topology.dot of the Prescriptive Topology Manager: Graphviz edges between ports."""

import re

from railbed.audit.formats.listing import Entry, Excerpt, Listing
from railbed.audit.formats.speeds import speed_bps

_START = re.compile(r"^[ \t]*(?:strict\s+)?(?:di)?graph\b[^{}\n]*\s*\{", re.MULTILINE | re.IGNORECASE)
_QUOTED = r'(?<!\\)"(?:[^"\\\n]|\\.){0,1000}+"'
_ID = rf"(?:{_QUOTED}|(?:[\w./]|-(?![->]))++)"
_END = rf"({_ID})(?:\s*:\s*({_ID}))?(?:\s*:\s*\w+)?"
_COMMENT = re.compile(rf"({_QUOTED})|//.*|#.*|/\*(?s:.*?)(?:\*/|\Z)")
_STATEMENT = re.compile(
    rf"{_END}\s*-[->]\s*{_END}\s*(?:\[((?:{_QUOTED}|[^\]\[\"])*+)\])?"
    rf"|(?P<brace>[{{}}])|(?P<stray>-[->])|\[(?:{_QUOTED}|[^\]\[\"])*+\]|{_ID}"
)
_SPEED = re.compile(rf"\bspeed\s*=\s*({_ID})")


def _end(device: str, port: str | None) -> tuple[str, str]:
    if port is None:
        device, _, port = device.strip('"').partition(":")
    return device.strip('" '), port.strip('" ')


def read_dot(file: Excerpt) -> list[Listing] | None:
    if "{" not in file.text or not _START.search(file.text):
        return None
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), file.text)
    listing = Listing(file.file, "topology.dot", is_document=True)
    depth, line, offset = 0, 1, 0
    for found in _STATEMENT.finditer(text, start.start() if (start := _START.search(text)) else len(text)):
        line, offset = line + text.count("\n", offset, found.start()), found.start()
        if found["brace"]:
            depth += 1 if found["brace"] == "{" else -1
        elif found[1] or found["stray"]:
            ends = (*_end(found[1], found[2]), *_end(found[3], found[4])) if found[1] else ("",) * 4
            if not all(ends):
                raise file.error(
                    line, 'expected an edge between two ports, like "leaf1":"swp1" -- "gpu1":"eth1"'
                )
            try:
                rate = speed_bps(speed[1].strip('"')) if (speed := _SPEED.search(found[5] or "")) else None
            except ValueError as error:
                raise file.error(line, f"speed: {error}") from None
            listing.entries.append(Entry(line, ends[0], ends[1], ends[2], ends[3:], rate))
    if depth:
        raise file.error(line, "the graph has no closing brace; the file is cut off")
    return [listing]
