"""The rows of a CSV file or an Excel workbook."""

import copy
import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from railbed.audit.formats.cut_sheet import Row, read_cut_sheet
from railbed.audit.formats.listing import Excerpt, Listing
from railbed.audit.saved_text import printable
from railbed.errors import InputError

MAX_UNPACKED_BYTES = 256 * 1024 * 1024
_MAX_PACKING = 100
"""A real workbook unpacks to some 20 times its size."""
_MAX_ROWS = 5_000_000
_MAX_COLUMNS = 100
_MAX_CELL = 1000
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


class _TooLargeError(Exception):
    pass


class _Metered(io.BytesIO):
    """Thousands of sheets can all point at one part of the archive, which is then read for each."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        self._left = 10 * len(raw)

    def read(self, size: int | None = -1) -> bytes:
        self._left -= len(data := super().read(size))
        if self._left < 0:
            raise zipfile.BadZipFile("its sheets repeat one another")
        return data


def _csv_rows(file: Excerpt, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(file.text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell[2:-1] if cell.startswith('="') else cell for cell in cells]


def read_csv(file: Excerpt) -> list[Listing] | None:
    """The delimiter is the one under which some row is a header."""
    open_line = 0 if file.text.endswith("\n") else file.line_at(len(file.text))
    for delimiter in ",;\t|":
        try:
            if listing := read_cut_sheet(file.file, _csv_rows(file, delimiter), open_line=open_line):
                return [listing]
        except csv.Error:
            continue
    return None


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else printable(" ".join(str(value)[:_MAX_CELL].split()))


def _sheet_rows(sheet: Any, archive: zipfile.ZipFile, counter: Iterator[int]) -> Iterator[Row]:
    """A name that is merged down over its ports counts in each of their rows."""
    from openpyxl.utils import range_boundaries

    merged: dict[int, list[tuple[int, int]]] = {}
    for cells in _MERGED.findall(archive.read(sheet._worksheet_path)):
        column, top, _, bottom = (bound or 0 for bound in range_boundaries(cells.decode()))
        merged.setdefault(top, []).append((column - 1, bottom))
    carried: dict[int, tuple[int, str]] = {}
    sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if next(counter) > _MAX_ROWS:
            raise _TooLargeError(f"it has more rows than the limit of {_MAX_ROWS:,}")
        if not values:
            continue
        row = [_cell(value) for value in values[:_MAX_COLUMNS]]
        carried |= {
            column: (last, row[column]) for column, last in merged.get(number, ()) if column < len(row)
        }
        for column, (last, text) in carried.items():
            if number <= last and column < len(row):
                row[column] = text
        yield number, row


def _require_modest(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, (1 << 20) + _MAX_PACKING * packed_bytes)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _TooLargeError(
            f"unpacked, it is larger than the limit of {limit >> 20} MiB for a file of its size"
        )
    for member in map(copy.copy, archive.infolist()):
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it is packed as no spreadsheet packs")
        member.file_size += 1  # one that understates its size then fails its checksum
        with archive.open(member) as part:
            before = b""
            while chunk := part.read(1 << 20):
                if b"<!ENTITY" in before + chunk.replace(b"\0", b""):
                    raise zipfile.BadZipFile("its XML declares entities")
                before = chunk[-16:].replace(b"\0", b"")


def read_workbook(path: Path, raw: bytes) -> list[Listing]:
    """Every visible sheet that has a cut sheet's header."""
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
        _require_modest(archive, len(raw))
        counter = itertools.count(1)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(_Metered(raw), read_only=True, data_only=True, keep_links=False)
            sheets = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            found = [
                read_cut_sheet(path, _sheet_rows(sheet, archive, counter), sheet=sheet.title)
                for sheet in sheets
            ]
    except InputError:
        raise
    except _TooLargeError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise
        raise InputError(f"{path}: not an XLSX workbook, or one that is cut off ({error})") from None
    return list(filter(None, found))
