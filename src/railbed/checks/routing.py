"""Every switch uses every next hop that the design gives it. A failure says where a route stops."""

from railbed.checks.trust import failed_if_trusted, passed_if_trusted
from railbed.checks.verdict import Offence, Result
from railbed.fabric.graph import Port, counted
from railbed.record.record import GapCause, Record, RouteGap

NAME = "routing"

_WORDS: dict[GapCause, tuple[str, tuple[str, ...]]] = {
    "daemon": ("BGP on {near} does not answer", ("near",)),
    "peer's daemon": ("BGP on {far} does not answer", ("far",)),
    "session": ("the BGP session between {lower} and {upper} is down ({detail})", ("near", "far")),
    "withheld": ("{far} does not announce {route} to {near} {port}", ("far",)),
    "refused": (
        "{near} refuses {route} from {far} on {port}: a filter, or its own ASN in the path",
        ("near",),
    ),
    "drained": ("{far} is drained: {near} gets {route} on {port} marked graceful-shutdown", ("far",)),
    "worse": (
        "{far} announces {route} to {near} {port} with a worse {detail} than others do",
        ("far",),
    ),
    "unused": (
        "{near} learns {route} from {far} and does not use {port} for it; "
        "see maximum-paths, multipath-relax, preferences and static routes",
        ("near",),
    ),
    "unknown": ("{near} does not use {port} (to {far}) for {route}", ("near", "far")),
}


def routing(record: Record) -> Result:
    if record.route_gaps:
        gaps = sorted(record.route_gaps, key=lambda gap: list(_WORDS).index(gap.cause))
        explained = [gap for gap in gaps if gap.cause != "unknown"]
        return failed_if_trusted(NAME, record, [_offence(record, gap) for gap in explained or gaps])
    switches = counted(len(record.fabric.switches), "switch")
    return passed_if_trusted(
        NAME, record, f"the kernels of {switches} hold every next hop to every leaf's NICs"
    )


def _is_alone(record: Record, port: Port) -> bool:
    others = (record.fabric.ports[gap.port] for gap in record.route_gaps if gap.cause == "worse")
    return all(other.near.node == port.near.node for other in others if other.far.node == port.far.node)


def _offence(record: Record, gap: RouteGap) -> Offence:
    port, (text, culprits) = record.fabric.ports[gap.port], _WORDS[gap.cause]
    link, names = record.fabric.links[port.link], {"near": port.near.node, "far": port.far.node}
    detail = gap.detail
    if gap.cause == "session" and not port.faces_up:  # so that both ends give the same sentence
        detail = "; ".join(reversed(detail.split("; ")))
    if gap.cause == "worse" and _is_alone(record, port):  # then its own inbound policy may be the cause
        culprits += ("near",)
    route = f"{gap.prefix} ({gap.leaf})"
    text = text.format(**names, port=port.near.port, lower=link.a, upper=link.b, route=route, detail=detail)
    return Offence(text, tuple(names[end] for end in culprits), [port.id])
