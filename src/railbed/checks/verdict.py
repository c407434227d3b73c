"""What a check answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Verdict
    reason: str
    culprits: tuple[str, ...] = ()
    """The nodes that a failure points at."""

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `assert check(record)` cannot pass by accident."""
        return self.passed


@dataclass(frozen=True)
class Judgement:
    checks: tuple[Result, ...]

    @property
    def verdict(self) -> Verdict:
        verdicts = {check.verdict for check in self.checks}
        return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class Offence:
    text: str
    culprits: tuple[str, ...]


def failed(name: str, offences: Sequence[Offence]) -> Result:
    """The first few offences in words, and the culprits of all."""
    texts = list(dict.fromkeys(offence.text for offence in offences))
    more = f". And {len(texts) - 3} more" if len(texts) > 3 else ""
    culprits = dict.fromkeys(culprit for offence in offences for culprit in offence.culprits)
    return Result(name, "fail", ". ".join(texts[:3]) + more, tuple(culprits))
