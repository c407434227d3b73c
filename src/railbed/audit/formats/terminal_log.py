"""A log of several commands or devices, split into each one's output."""

import re
from collections import defaultdict
from collections.abc import Iterator

from railbed.audit.formats.listing import Excerpt

_HOST = r"[A-Za-z0-9][\w.-]*"
_START = re.compile(
    rf"^(?:(?:\([\w.-]+\) )?\[?[\w.-]+@(?P<shell>{_HOST})(?:[: ][^\n$#>]*)?[$#>%]"
    rf"|(?P<switch>{_HOST})(?:\([\w/-]+\))?[#>]|\$ )(?P<command>.*)$"
    rf"|^(?:[=#*-]{{2,}}>?|#) *(?P<heading>[\w./][\w./-]{{0,200}}?):? *+(?:<?[=#*-]{{2,80}})? *$",
    re.MULTILINE,
)
_MARKS = ("@", "#", ">", "$", "==", "**", "-- ")
# On SONiC, `docker exec lldp …` stays on the switch.
_REMOTE = re.compile(r"(?:\bssh|^ *cat|\bexec(?! +(?:-\w+ +)?lldp\d* ))( .*)")
_PARALLEL_SHELL = re.compile(rf"({_HOST}):(?: |$)(.*)")


def _by_prefix(log: Excerpt) -> dict[str, Excerpt]:
    """pdsh and clush put the device's name before each line, and mix the devices' lines."""
    sample = [line for line in log.text[:2000].split("\n") if line.strip()]
    if sum(bool(_PARALLEL_SHELL.match(line)) for line in sample) < 0.8 * len(sample):
        return {}
    lines, first = defaultdict[str, list[str]](list), dict[str, int]()
    for number, line in log.lines():
        if found := _PARALLEL_SHELL.match(line):
            lines[found[1]].append(found[2])
            first.setdefault(found[1], number)
    return {name: Excerpt(log.file, "\n".join(own) + "\n", first[name]) for name, own in lines.items()}


def outputs(log: Excerpt) -> Iterator[tuple[str, Excerpt]]:
    """Each output, after the words that may name its device."""
    if by_device := _by_prefix(log):
        yield from by_device.items()
        return
    owner, start, line = "", 0, log.first_line
    for found in _START.finditer(log.text) if any(mark in log.text for mark in _MARKS) else ():
        yield owner, Excerpt(log.file, log.text[start : found.start()], line)
        line += log.text.count("\n", start, found.end())
        start = found.end()
        remote = _REMOTE.search(found["command"] or "")
        owner = remote[1] if remote else found["shell"] or found["switch"] or found["heading"] or ""
    yield owner, Excerpt(log.file, log.text[start:], line)
