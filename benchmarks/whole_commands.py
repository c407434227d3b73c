"""Whole commands, from the start of their process to its end."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from sandbox import RAILBED

import railbed

RUNS = 5
LEAF_FAILURE = Path(__file__).resolve().with_name("leaf-failure.yaml")
# In a small process of its own, because a child's peak starts at its parent's size.
_WITH_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    wall_s: float
    output: str


def _cost(*words: object, before: Sequence[str] = ()) -> Cost:
    began, environment = time.monotonic(), os.environ | {"RAILBED_RUNTIME": "netns"}
    command = [*before, *RAILBED, *map(str, words)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)
    if done.returncode:
        raise SystemExit(f"railbed {words[0]} did not pass:\n{done.stdout}")
    return Cost(time.monotonic() - began, done.stdout)


def _row(what: str, values: list[float], unit: str, digits: int, target: str) -> str:
    spread = f"{min(values):.{digits}f} to {max(values):.{digits}f}{unit}" if values[1:] else "one run"
    return f"| {what} | {median(values):.{digits}f}{unit} | {spread} | {target} |"


def _over_ideal(out: str) -> float:
    job = json.loads(_cost("traffic", "--lab", "benchmark", "--out", out, "--json").output)["jobs"][0]
    return float(100 * (job["time_fabric_s"] / job["ideal_time_fabric_s"] - 1))


def _command_rows(out: str) -> Iterator[str]:
    yield _row("`railbed --help`", [_cost("--help").wall_s for _ in range(RUNS)], " s", 2, "0.2 s")
    with railbed.lab("small", name="benchmark", runtime="netns"):
        errors = [_over_ideal(out) for _ in range(RUNS)]
    yield _row("a healthy AllReduce of 1 MiB on 32 GPUs, over the model's ideal time", errors, "%", 1, "3%")
    demos = [_cost("run", "demo", "--out", out).wall_s for _ in range(RUNS)]
    yield _row("`railbed run demo`", demos, " s", 1, "45 s")
    large = _cost("run", LEAF_FAILURE, "--out", out).wall_s
    yield _row(
        "`railbed run benchmarks/leaf-failure.yaml`: 1,024 GPUs, from spec to verdict",
        [large],
        " s",
        0,
        "300 s",
    )
    reports = [_cost("report", out).wall_s for _ in range(RUNS)]
    record_mb, report_mb = (Path(out, name).stat().st_size / 1e6 for name in ("record.json", "report.html"))
    what = f"`railbed report` of that run: a record of {record_mb:.0f} MB, to a page of {report_mb:.1f} MB"
    yield _row(what, reports, " s", 1, "5 s, 10 MB")


def commands_table() -> str:
    with tempfile.TemporaryDirectory() as out:
        return "\n".join(["| what | median | range | target |", "|---|--:|--:|--:|", *_command_rows(out)])


def _growth_row(folder: Path, servers: int, mebibytes: int) -> str:
    spec = {"servers": servers, "rails": 4, "servers_per_unit": 4, "spines": 2}
    traffic = {"collective": "send-receive", "shift": 4, "size": f"{mebibytes}MiB", "iterations": 1}
    (path := folder / "growth.yaml").write_text(
        json.dumps({"version": 1, "topology": spec, "traffic": traffic})
    )
    cost = _cost("run", path, "--out", folder / "run", before=[sys.executable, "-c", _WITH_PEAK_KIB])
    record, peak_mb = railbed.load_record(folder / "run"), int(cost.output.split()[-1]) * 1024 / 1e6
    packets = sum(flow.received for flow in record.flows if flow.kind == "data")
    size = f"{4 * servers} | {len(record.fabric.links)} | {packets:,}"
    return f"| {size} | {cost.wall_s:.1f} s | {peak_mb:.0f} MB |"


def growth_table() -> str:
    """The example's shape with more servers, and then with more packets."""
    head = [
        "| GPUs | links | the job's packets | `railbed run` | its largest process |",
        "|--:|--:|--:|--:|--:|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        rows = [_growth_row(Path(folder), *size) for size in ((8, 1), (24, 1), (80, 1), (8, 3), (8, 10))]
    return "\n".join([*head, *rows])
