"""Writing files so that a reader finds the old content or the new, never a part."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from railbed.errors import InputError


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, so that a full disk replaces none of them."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.part") for path in contents}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException as error:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
        if isinstance(error, OSError):
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        raise
