"""From spec to converged, memory, and time to go down, for Railbed and its peers. It needs root.

All get the same graph and the same start.sh, ip.batch and frr.conf in each node. The clock runs from the
start of the tool's process until every node is configured and every route has all its next hops. Railbed's
time includes reading the spec and writing those files; the peers find them ready. Memory is the PSS of all
the tool's processes, without an idle Docker engine's. Down ends when the last of them has gone.

Peers are found on PATH, as `mn`, `munet`, and `containerlab` with `dockerd`.
"""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from sandbox import await_none, sandboxed
from startup_tools import TOOLS

TRIAL = Path(__file__).resolve().with_name("startup_trial.py")
SPECS = {
    32: "small",
    256: str(TRIAL.with_name("256-gpus.yaml")),
    1024: "thousand-gpus",
}
LIMIT_S, REPEATS = 120, 5
_KERNEL_DEADLINE_S = 30


def _kernel_threads_freeing_networks() -> Iterator[str]:
    for path in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if (name := path.read_text(errors="replace").strip()).endswith("+netns"):
                yield name


def _trial(tool: str, gpus: int, limit_s: int) -> dict[str, Any]:
    await_none(lambda: list(_kernel_threads_freeing_networks()), _KERNEL_DEADLINE_S)  # the last trial's
    with sandboxed([sys.executable, str(TRIAL), tool, SPECS[gpus], str(limit_s)]) as trial:
        figures: dict[str, Any] = json.loads(trial.communicate()[0] or '{"problem": "failed"}')
    print(f"{tool}, {gpus} GPUs: {figures}", file=sys.stderr)
    return figures


def _cell(trials: list[dict[str, Any]], key: str, unit: str, digits: int) -> str:
    if problem := next((each["problem"] for each in trials if key not in each), None):
        return str(problem) if key == "up_s" or all("up_s" in each for each in trials) else ""
    values = [each[key] for each in trials]
    spread = f" ({min(values):.1f} to {max(values):.1f})" if values[1:] and key == "up_s" else ""
    return f"{median(values):,.{digits}f} {unit}{spread}"


def _rows(gpus: int, tools: Sequence[str], repeats: int, limit_s: int) -> Iterator[str]:
    trials: dict[str, list[dict[str, Any]]] = {
        tool: [{"problem": f"not run: no `{missing}`"}] if (missing := TOOLS[tool].missing()) else []
        for tool in tools
    }
    for _ in range(repeats):  # in turns, because the machine's own speed drifts
        for tool, done in trials.items():
            if not any("problem" in each for each in done):
                done.append(_trial(tool, gpus, limit_s))
    up_s = {
        tool: median(each["up_s"] for each in done)
        for tool, done in trials.items()
        if all("up_s" in each for each in done)
    }
    for tool, done in trials.items():
        ratio = f"{up_s[tool] / up_s['railbed']:.1f}×" if {tool, "railbed"} <= up_s.keys() else ""
        name = f"{TOOLS[tool].title} {done[0].get('version', '')}".strip()
        cells = (
            _cell(done, "up_s", "s", 1),
            ratio,
            _cell(done, "pss_mb", "MB", 0),
            _cell(done, "down_s", "s", 1),
        )
        yield f"| {gpus:,} | {name} | {' | '.join(cells)} |"


def startup_table(
    gpus: Sequence[int] = tuple(SPECS),
    tools: Sequence[str] = tuple(TOOLS),
    repeats: int = REPEATS,
    limit_s: int = LIMIT_S,
) -> str:
    """Markdown. The smallest fabric gives the median of `repeats` trials, and the others one trial."""
    head = ["| GPUs | tool | converged | over Railbed's | memory | down |", "|--:|---|--:|--:|--:|--:|"]
    rows = (row for size in gpus for row in _rows(size, tools, repeats if size == min(SPECS) else 1, limit_s))
    return "\n".join([*head, *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, nargs="+", choices=SPECS, default=list(SPECS))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--repeats", type=int, default=REPEATS, help="for 32 GPUs")
    parser.add_argument("--limit-s", type=int, default=LIMIT_S, help="for going up, and again for going down")
    print(startup_table(**vars(parser.parse_args())))
