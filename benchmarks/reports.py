"""What telemetry costs a run, and the report of 1,024 GPUs: python benchmarks/reports.py [RECORD_OF_1024]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import railbed

RUNS = 5


def telemetry_cost() -> None:
    busbws: dict[bool, list[float]] = {True: [], False: []}
    with railbed.lab("small", runtime="netns") as lab:
        for telemetry in (True, False) * RUNS:
            record = lab.run(railbed.all_reduce("1MiB"), telemetry=telemetry, dilation=100_000)
            busbws[telemetry].append(record.jobs[0].busbw_gbps or 0)
    on, off = fmean(busbws[True]), fmean(busbws[False])
    print(
        f"busbw with telemetry {on:,.1f}, without {off:,.1f} Gbit/s: {on / off - 1:+.2%}, target 1%",
        flush=True,
    )


def large_report(folder: Path) -> None:
    if not (folder / "record.json").exists():
        begun = time.monotonic()
        with railbed.lab("thousand-gpus", runtime="netns") as lab:
            print(f"1,024 GPUs up in {time.monotonic() - begun:.0f} s", flush=True)
            fault = railbed.switch_down("leaf-u1-r2", at="5s", duration="8s")
            job = railbed.all_reduce("1MiB", iterations=1, algorithm="tree")
            verdict = railbed.judge(lab.run(job, [fault], transport={"buffer": "256KiB"}, out=folder)).verdict
        print(
            f"an AllReduce with a leaf failure: {verdict} after {time.monotonic() - begun:.0f} s in all",
            flush=True,
        )
    times = []
    for _ in range(RUNS):
        begun = time.monotonic()
        subprocess.run([sys.executable, "-m", "railbed", "report", folder], check=True, capture_output=True)
        times.append(time.monotonic() - begun)
    record_mb, report_mb = ((folder / name).stat().st_size / 1e6 for name in ("record.json", "report.html"))
    print(
        f"report of a {record_mb:.0f} MB record: {median(times):.1f} s, {report_mb:.1f} MB; target 5 s, 10 MB"
    )


if __name__ == "__main__":
    telemetry_cost()
    with tempfile.TemporaryDirectory() as scratch:
        large_report(Path(sys.argv[1] if sys.argv[1:] else scratch))
