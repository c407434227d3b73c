"""The real cabling as a state of the designed fabric, for a lab or a prediction."""

from collections.abc import Sequence
from pathlib import Path

from railbed.audit.comparison import judge_cabling
from railbed.audit.matching import Matching
from railbed.audit.survey import Plug, Survey
from railbed.errors import InputError
from railbed.fabric.graph import Fabric
from railbed.faults.impact import Cable, Impact, SlowPort

_DOUBTS = ("cut-off", "conflict", "one-sided-link", "unidentified")


def _require_certainty(survey: Survey, matching: Matching) -> None:
    """A twin that filled the gaps from the design could pass where the cluster fails."""
    findings = judge_cabling(survey, matching).findings
    doubts = [finding.message for finding in findings if finding.kind in _DOUBTS]
    gone = {
        finding.devices[0] for finding in findings if (finding.kind, finding.verdict) == ("not-seen", "fail")
    }
    known = survey.seen | survey.names.excused | {survey.names.design[device] for device in gone}
    for link in (survey.fabric.links[index] for index in sorted(matching.open_links)):
        if link.a.node not in known and link.b.node not in known:
            ends = " and ".join(survey.names.of[end.node] for end in (link.a, link.b))
            doubts.append(f"no file shows whether {ends} are linked")
            break
    if doubts:
        raise InputError(
            f"these files do not show the whole cabling: {doubts[0]}. `railbed audit` tells more"
        )


def _stray_cables(fabric: Fabric, matching: Matching) -> set[Cable]:
    """A lab has no spare ports. A cable that needs one is dead there, as in a port with no address."""
    cables = {
        Cable(move.port.id, other.port.peer) for swap in matching.swaps for move, other in (swap, swap[::-1])
    }
    free = {move.port.peer for move in matching.moves}
    free.update(end for link in matching.open_links for end in (2 * link, 2 * link + 1))

    def take(plug: Plug) -> int | None:
        others = fabric.ports_of[plug.node.name] if plug.node and not plug.at_server else []
        end = next((end for end in (plug.id, *(port.id for port in others)) if end in free), None)
        free.discard(end)
        return end

    moves = sorted(matching.moves, key=lambda move: move.loose.id not in free)
    ends: list[tuple[int | None, int | None]] = [(move.port.id, take(move.loose)) for move in moves]
    ends += [(take(wire.plugs[0]), take(wire.plugs[1])) for wire in matching.extra]
    return cables | {Cable(one, other) for one, other in ends if one is not None and other is not None}


def as_wired(fabric: Fabric, files: Sequence[Path]) -> Impact:
    """A cable in another port of the right switch counts as in its own: that port is configured for it."""
    survey = Survey(fabric, files)
    matching = Matching(survey)
    _require_certainty(survey, matching)
    cables = _stray_cables(fabric, matching)
    recabled = {end // 2 for cable in cables for end in cable}
    side = {node for node in survey.names.excused if fabric.by_name[node].role != "server"}
    gone = matching.open_links | {move.port.link for move in matching.moves}
    down = {2 * link + 1 for link in gone - recabled if fabric.links[link].b.node not in side}
    slow = {
        SlowPort(end, speed)
        for move in matching.placed
        if (speed := move.wire.cable.speed_bps) and speed < fabric.speed_bps(move.port)
        for end in (move.port.id, move.port.peer)
    }
    return Impact(down=frozenset(down), slow=frozenset(slow), cables=frozenset(cables))
