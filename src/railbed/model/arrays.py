"""Sums and ranges over arrays of whole-number keys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def runs(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """The ranges `starts[k]` to `starts[k] + counts[k]` end to end, and the k of each element."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owner)) + (starts - (np.cumsum(counts) - counts))[owner], owner


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each key's place among them."""
    if len(keys) and (span := int(keys.max()) + 1) < 8 * len(keys):  # a table is quicker than a sort
        present = np.zeros(span, bool)
        present[keys] = True
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def totals(keys: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(keys, values, size).astype(float, copy=False)


def summed(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    found, place = distinct(keys)
    return found, totals(place, values, len(found))


def largest(keys: Ints, values: Floats, size: int) -> Floats:
    """For each key its largest value, or 0."""
    most = np.zeros(size)
    np.maximum.at(most, keys, values)
    return most


def least(keys: Ints, values: Floats, size: int) -> Floats:
    """For each key its least value, or infinity."""
    found = np.full(size, np.inf)
    np.minimum.at(found, keys, values)
    return found
