"""What a check answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive"]


class _Decided:
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `assert check(record)` cannot pass by accident."""
        return self.passed


@dataclass(frozen=True)
class Result(_Decided):
    name: str
    verdict: Verdict
    reason: str
    culprits: tuple[str, ...] = ()
    """The nodes that a failure points at."""
    links: tuple[int, ...] = ()
    """The links that its evidence lies on, by their place in the fabric's list."""


@dataclass(frozen=True)
class Judgement(_Decided):
    verdict: Verdict
    checks: tuple[Result, ...]


def overall(checks: Sequence[Result]) -> Judgement:
    verdicts = {check.verdict for check in checks}
    verdict: Verdict = "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"
    return Judgement(verdict, tuple(checks))


@dataclass(frozen=True)
class Offence:
    text: str
    culprits: tuple[str, ...]
    ports: Iterable[int] = ()


def failed(name: str, offences: Sequence[Offence]) -> Result:
    """The first few offences in words, and the culprits of all."""
    texts = list(dict.fromkeys(offence.text for offence in offences))
    more = f". And {len(texts) - 3} more" if len(texts) > 3 else ""
    culprits = dict.fromkeys(culprit for offence in offences for culprit in offence.culprits)
    links = sorted({port // 2 for offence in offences for port in offence.ports})
    return Result(name, "fail", ". ".join(texts[:3]) + more, tuple(culprits), tuple(links))
