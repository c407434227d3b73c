"""The kinds of fault."""

from railbed.errors import did_you_mean
from railbed.faults.fault import Fault
from railbed.faults.links import LinkDown, LinkSlow
from railbed.faults.switches import SwitchDown
from railbed.spec.yaml_reader import origin_of

FAULTS: dict[str, type[Fault]] = {fault.kind: fault for fault in (LinkDown, LinkSlow, SwitchDown)}


def parse_fault(value: object) -> Fault:
    if isinstance(value, Fault):
        return value
    if not isinstance(value, dict):
        raise ValueError("write each fault like {at: 2s, switch-down: leaf-u0-r1}")
    kinds = [key for key in value if key in FAULTS]
    if len(kinds) == 1:
        return FAULTS[kinds[0]].model_validate(value)
    if kinds:
        raise origin_of(value).error(f"one fault is both {' and '.join(kinds)}; list them apart", kinds[1])
    if word := next((str(key) for key in value if key not in ("at", "for")), None):
        raise origin_of(value).error(f"unknown fault '{word[:80]}'; {did_you_mean(word, FAULTS)}", word)
    raise origin_of(value).error(f"a fault needs one of {', '.join(FAULTS)}")
