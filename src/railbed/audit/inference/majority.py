"""Votes, and groups of things that share most of their neighbours."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)
Neighbour = TypeVar("Neighbour", bound=Hashable)


def commonest(votes: Iterable[Item]) -> Item:
    return Counter(votes).most_common(1)[0][0]


def usual(counts: Iterable[int]) -> int:
    """A tie goes to the larger, because cables go missing more often than they appear."""
    return commonest(sorted(counts, reverse=True) or [0])


def without_strays(links: Counter[Neighbour]) -> Counter[Neighbour]:
    most = max(links.values(), default=0)
    return Counter({neighbour: count for neighbour, count in links.items() if 3 * count > most})


def groups(links: Mapping[Item, Counter[Neighbour]]) -> dict[Item, int]:
    """Each item's group. Those whose neighbours are exactly another's are likely right, and go first."""
    neighbours = {item: without_strays(own) for item, own in links.items()}
    alike = Counter(frozenset(own) for own in neighbours.values())
    owner: dict[Neighbour, int] = {}
    found: dict[Item, int] = {}
    for item in sorted(
        neighbours, key=lambda item: (-alike[frozenset(neighbours[item])], -len(neighbours[item]))
    ):
        own = neighbours[item]
        votes = Counter(owner[neighbour] for neighbour in own.elements() if neighbour in owner)
        group, shared = max(votes.items(), key=lambda vote: vote[1], default=(0, 0))
        found[item] = group if shared and 2 * shared >= own.total() else len(found)
        for neighbour in own:
            owner.setdefault(neighbour, found[item])
    return found


def seats(votes: Counter[tuple[Item, Neighbour]]) -> dict[Item, Neighbour]:
    """One seat each, the clearest claims first."""
    seated: dict[Item, Neighbour] = {}
    taken = set()
    for (item, seat), _ in votes.most_common():
        if item not in seated and seat not in taken:
            seated[item] = seat
            taken.add(seat)
    return seated
