"""The generated folder as a whole."""

import contextlib
import json
from pathlib import Path

from pydantic import TypeAdapter

from railbed.errors import InputError
from railbed.fabric.graph import Fabric
from railbed.files import write_files
from railbed.render.clabernetes import manifest
from railbed.render.containerlab import lab_files

FABRIC_VERSION = 1
_MANIFEST = ".railbed-files"


def fabric_json(fabric: Fabric) -> str:
    document = {"version": FABRIC_VERSION, **TypeAdapter(Fabric).dump_python(fabric, mode="json")}
    return json.dumps(document, indent=1) + "\n"


def folder_files(fabric: Fabric, *, clabernetes: bool = False) -> dict[str, str]:
    name = fabric.spec.name
    files = {f"{name}.clabernetes.yaml": manifest(fabric)} if clabernetes else {}
    return lab_files(fabric, name) | files | {"fabric.json": fabric_json(fabric)}


def write_folder(files: dict[str, str], folder: Path) -> None:
    """Replace what an earlier call wrote into `folder`, and touch nothing else there."""
    earlier: set[str] = set()
    with contextlib.suppress(OSError, UnicodeError):
        earlier = set((folder / _MANIFEST).read_text(encoding="utf-8").splitlines())
    for name in sorted(files.keys() - earlier):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and Railbed did not write it; choose another folder")
    write_files({folder / name: text for name, text in ({_MANIFEST: "\n".join(files)} | files).items()})
    for stale in (folder / name for name in earlier - files.keys()):
        if stale.resolve().is_relative_to(folder.resolve()):
            with contextlib.suppress(OSError):
                stale.unlink()
                stale.parent.rmdir()
