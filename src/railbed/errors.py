"""The errors that Railbed explains to its user, each with its exit code."""

import difflib
from collections.abc import Iterable


class RailbedError(Exception):
    exit_code = 4


class InputError(RailbedError):
    """A spec, experiment, record or argument is wrong."""

    exit_code = 2


class LabError(RailbedError):
    """This machine cannot run the lab, or the lab broke."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The tail of a message about an unknown `word`: its nearest match, or what there is."""
    known = list(choices)
    if close := difflib.get_close_matches(word.lower()[:80], known, n=1):
        return f"did you mean '{close[0]}'?"
    if not known:
        return "there is none to choose from"
    return "choose from " + ", ".join(known[:24]) + (", …" if len(known) > 24 else "")
