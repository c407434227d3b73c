"""What a file says about cables, in its own words."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from railbed.errors import InputError


class Entry(NamedTuple):
    """One end's word about a cable."""

    line: int
    device: str
    """Empty in a table of neighbours, which does not name its own device."""
    port: str
    peer: str
    """Empty if the peer gave no name."""
    peer_ports: tuple[str, ...]
    """Whatever may name the peer's port: an ID, an alias, a description."""
    speed_bps: int | None = None
    peer_is_host: bool = False
    """Where the format tells."""


@dataclass
class Listing:
    """One device's neighbours, or a document that lists cables."""

    file: Path
    format: str
    entries: list[Entry] = field(default_factory=list)
    is_document: bool = False
    owner: str = ""
    """The device whose neighbours these are, where the file names it."""
    cut_off: str = ""
    """Why the listing seems to stop early."""
    open_line: int = 0
    """The file's last line, if no line break ends it."""
    set_aside: int = 0
    """Entries that are no cables of a fabric."""


class Excerpt(NamedTuple):
    """A file, or the output of one command in it."""

    file: Path
    text: str
    first_line: int = 1

    def lines(self) -> list[tuple[int, str]]:
        """Those that are not blank, with their numbers."""
        numbered = enumerate(self.text.split("\n"), self.first_line)
        return [(number, line.rstrip()) for number, line in numbered if line.strip()]

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.file}:{line}: {cause}")

    def second_output(self, line: int) -> InputError:
        return self.error(
            line, "a second device's output starts here; put its prompt above it, or in its own file"
        )
