"""Finding a file by its path, or an example by its name."""

from pathlib import Path
from typing import Literal

from railbed.errors import InputError, did_you_mean

Kind = Literal["topologies", "traffic", "labs"]


def examples(kind: Kind) -> dict[str, Path]:
    package = Path(__file__).parents[1]
    checkout = package.parents[1]
    root = package / "examples" if (package / "examples").is_dir() else checkout
    return {path.stem: path for path in sorted((root / kind).glob("*.yaml"))}


def find(reference: str | Path, kind: Kind, beside: Path | None = None) -> Path:
    """A relative path counts from the folder of the file `beside`, which mentions it."""
    text = str(reference).replace("\\", "/")
    path = (beside.parent if beside else Path()) / text
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    known = examples(kind)
    if text in known:
        return known[text]
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a YAML file")
    if "/" in text or path.suffix:
        raise InputError(f"{path}: no such file")
    raise InputError(f"'{text}' is neither a file nor an example; {did_you_mean(text, known)}")
