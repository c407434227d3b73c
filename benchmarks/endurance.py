"""Cycles of up, run and down, and then `kill -9`s at random moments. It needs root.

After each trial no process, mount, interface, file, descriptor or thread may be left. Each lane has
namespaces and a state folder of its own, so other labs on the machine are neither counted nor hit.
"""

import argparse
import contextlib
import json
import math
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from subprocess import Popen

from sandbox import sandboxed

LANE = Path(__file__).resolve().with_name("endurance_lane.py")
CYCLES_PER_API_CYCLE = 10


@dataclass(frozen=True)
class Trial:
    kind: str
    detail: str
    problem: str
    wall_s: float


def _trials_of(lane: "Popen[str]") -> list[Trial]:
    trials = []
    for line in lane.stdout or ():
        trials.append(trial := Trial(**json.loads(line)))
        print(f"{trial.wall_s:5.1f} s  {trial.kind} {trial.detail}: {trial.problem or 'ok'}", file=sys.stderr)
    return trials + [Trial("lane", "", f"it ended with {lane.wait()}", 0)] * bool(lane.wait())


def endure(cycles: int, kills: int, lanes: int, seed: int) -> list[Trial]:
    totals = cycles, math.ceil(cycles / CYCLES_PER_API_CYCLE), kills
    with ThreadPoolExecutor(lanes) as pool, contextlib.ExitStack() as stack:
        running = []
        for lane in range(lanes):
            numbers = [*(len(range(lane, total, lanes)) for total in totals), seed * lanes + lane]
            running.append(stack.enter_context(sandboxed([sys.executable, str(LANE), *map(str, numbers)])))
        return [trial for trials in pool.map(_trials_of, running) for trial in trials]


def markdown(trials: list[Trial]) -> str:
    kinds = defaultdict(list)
    for trial in trials:
        kinds[trial.kind].append(trial)
    lines = ["| trial | times | failed | median time |", "|---|--:|--:|--:|"]
    for kind, same in sorted(kinds.items(), key=lambda item: item[0] if "kill" in item[0] else ""):
        failed, wall_s = sum(bool(each.problem) for each in same), median(each.wall_s for each in same)
        lines.append(f"| {kind} | {len(same)} | {failed} | {wall_s:.1f} s |")
    problems = [f"- {each.kind} {each.detail}: {each.problem}" for each in trials if each.problem]
    return "\n".join([*lines, "", *(problems or ["No trial failed, and nothing was left."])])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cycles", type=int, nargs="?", default=200)
    parser.add_argument("kills", type=int, nargs="?", default=100)
    parser.add_argument("--lanes", type=int, choices=(1, 2), default=2, help="how many run side by side")
    parser.add_argument("--seed", type=int, default=0)
    results = endure(**vars(parser.parse_args()))
    print(markdown(results))
    sys.exit(any(trial.problem for trial in results))
