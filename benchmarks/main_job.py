"""The figures of docs/benchmarks.md: start-up, fidelity, and the demo from start to end."""

import json
import subprocess
import sys
import tempfile
import time
from statistics import median

RUNS = 5


def timed(*words: str) -> tuple[float, str]:
    before = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "railbed", *words], capture_output=True, text=True, check=True
    )
    return time.monotonic() - before, done.stdout


def show(what: str, values: list[float], unit: str, target: float) -> None:
    spread = f"{min(values):.1f} to {max(values):.1f}"
    print(f"{what}: median {median(values):.1f}{unit} ({spread}), target {target:g}{unit}", flush=True)


def main() -> None:
    ups, errors, demos = [], [], []
    with tempfile.TemporaryDirectory() as out:
        for _ in range(RUNS):
            ups.append(timed("up", "small", "--lab", "benchmark", "--runtime", "netns")[0])
            try:
                job = json.loads(timed("traffic", "--lab", "benchmark", "--out", out, "--json")[1])["jobs"][0]
            finally:
                timed("down", "--lab", "benchmark")
            errors.append(100 * (job["time_fabric_s"] / job["ideal_time_fabric_s"] - 1))
            demos.append(timed("run", "demo", "--out", out, "--runtime", "netns")[0])
    show("8 servers × 4 rails, up and converged", ups, " s", 5)
    show("healthy AllReduce over the ideal time", errors, "%", 3)
    show("the demo", demos, " s", 45)


if __name__ == "__main__":
    main()
