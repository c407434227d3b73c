"""Names with their numbers folded into ranges, as Slurm and a spec's lists take them."""

import re
from collections.abc import Iterable


def fold(names: Iterable[str]) -> list[str]:
    """Keeps the order: gpu08, gpu09 and gpu10 become gpu[08-10]."""
    runs: list[list[str]] = []
    for name in names:
        found = re.fullmatch(r"(.*?)([0-9]{1,9})", name)
        stem, digits = (found[1], found[2]) if found else (name, "")
        stem_before, first, last = runs[-1] if runs else ("", "", "")
        if last and stem == stem_before and digits == str(int(last) + 1).zfill(len(first)):
            runs[-1][2] = digits
        else:
            runs.append([stem, digits, digits])
    return [stem + (first if first == last else f"[{first}-{last}]") for stem, first, last in runs]
