"""The text of a file as an editor, a spreadsheet or a terminal's log saved it."""

import codecs
import re
from pathlib import Path

from railbed.errors import InputError

MAX_FILE_BYTES = 128 * 1024 * 1024

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PLAIN = {"\u00a0": " ", "\u202f": " ", "\u201c": '"', "\u201d": '"', "\u2011": "-", "\u2013": "-"}
_PLAIN |= dict.fromkeys("\u200b\ufeff", "")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(=>]B?)")
_PAGER = re.compile(
    r"^ ?(?:<?-{2,3} ?\(?more\b[^-\n]{0,40}-{2,4}>?(?:\(\d+%\))?|\(END\)|lines \d+-\d+\S*(?: \(END\))?)"
    r"[ \x08\r]*",
    re.IGNORECASE | re.MULTILINE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_FILE_BYTES
            raw = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if too_large or len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return raw


def _decode(raw: bytes, path: Path) -> str:
    not_text = f"{path}: this is not text; unpack it, or save it as text, CSV or XLSX"
    if raw.startswith(b"\x1f\x8b"):
        raise InputError(not_text)
    encoding = next((name for mark, name in _MARKS.items() if raw.startswith(mark)), None)
    for name, high_bytes in (("utf-16-le", raw[1:200:2]), ("utf-16-be", raw[0:200:2])):
        if not encoding and high_bytes.count(0) > 0.8 * len(high_bytes) > 0:
            encoding = name
    try:
        text = raw.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        if encoding:
            raise InputError(f"{path}: this {encoding.upper()} text is cut off or damaged") from None
        text = raw.decode("cp1252", errors="replace")
    if len(_CONTROL.findall(text[:2000].replace("\r", ""))) > 200:
        raise InputError(not_text)
    return text


def _as_on_screen(line: str) -> str:
    line = line.rstrip("\r").rpartition("\r")[2]
    if "\b" not in line:
        return line
    shown: list[str] = []
    for character in line:
        if character == "\b":
            del shown[-1:]
        else:
            shown.append(character)
    return "".join(shown)


def printable(value: str) -> str:
    """For text that a format's own escapes may have hidden from `saved_text`."""
    return value if value.isprintable() else "".join(filter(str.isprintable, _ESCAPE.sub("", value)))


def saved_text(raw: bytes, path: Path) -> str:
    """Without colours, pager marks and control characters. Every line keeps its number."""
    text = _decode(raw, path)
    if not text.isascii():
        text = text.translate(str.maketrans(_PLAIN))
    text = text.replace("\r\n", "\n") if "\n" in text.rstrip() else text.replace("\r", "\n")
    text = _ESCAPE.sub("", text)
    if any(word in text for word in ("More", "more", "MORE", "(END)", "lines ")):
        text = _PAGER.sub("", text)
    if _CONTROL.search(text):
        text = _CONTROL.sub("", "\n".join(map(_as_on_screen, text.split("\n"))))
    if not text.strip():
        raise InputError(f"{path}:1: the file is empty")
    return text
