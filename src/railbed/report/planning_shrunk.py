"""A shrunk spec as a file."""

import yaml

from railbed.model.shrinking import Shrunk


def spec_file(shrunk: Shrunk) -> str:
    comments = [f"A lab of {shrunk.spec.gpus:,} GPUs. It keeps:", *(f"  {trait}" for trait in shrunk.kept)]
    if shrunk.not_kept:
        comments += ["It does not keep:", *(f"  {trait}" for trait in shrunk.not_kept)]
    return "".join(f"# {line}\n" for line in comments) + yaml.safe_dump(shrunk.written, sort_keys=False)
