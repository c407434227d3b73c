"""How often healthy experiments fail: python benchmarks/false_alarms.py RUNS [BUSY_PROCESSES]

With busy processes it also runs bad changes, which must never pass.
"""

import contextlib
import subprocess
import sys
from collections import Counter
from typing import Any

import railbed

DESIGNS = ("rail-optimized", "planes", "rail-only", "clos")
FABRIC = {"servers": 4, "rails": 2, "servers_per_unit": 2, "spines": 2, "bfd": True}
CHECKS = [
    "rail-locality",
    "ecmp-spread",
    "failure-isolation",
    "reachability",
    "routing",
    "path-mtu",
    "no-loops",
]
TRANSPORT = {"buffer": "256KiB", "ib_timeout": 17}
JOBS = (
    railbed.all_reduce("256KiB", iterations=2),
    railbed.all_reduce("128KiB", iterations=2, algorithm="tree"),
    railbed.job(collective="all-to-all", size="256KiB", iterations=2),
    railbed.job(collective="incast", size="1MiB", iterations=1),
)
FAULTS = ("link-down", "link-black-hole", "switch-down", "link-one-way", "nic-down")
BAD_CHANGES: tuple[dict[str, Any], ...] = (
    {"nodes": "server1", "ip": "link set eth1 mtu 1500"},
    {"nodes": "server2", "ip": "rule del priority 101"},
    {"nodes": {"role": "leaf", "pick": 1}, "sysctl": {"net.ipv4.ip_forward": 0}},
)
SPIN = "import time\nend = time.monotonic() + 3600\nwhile time.monotonic() < end: pass"


def healthy(lab: railbed.Lab, seed: int) -> railbed.Record:
    """Every third run has a fault, at a random place."""
    job = JOBS[seed // 2 % len(JOBS)]
    if seed % 3:
        return lab.run(job, transport=TRANSPORT, seed=seed, expect=[*CHECKS, "lossless", "healthy-links"])
    fault = railbed.fault(FAULTS[seed // 3 % len(FAULTS)], {"pick": 1}, at="0.3s", duration="1.5s")
    return lab.run(job, [fault], transport=TRANSPORT, seed=seed, expect=CHECKS)


def main(runs: int, busy: int = 0) -> None:
    verdicts: dict[str, Counter[str]] = {"healthy": Counter(), "bad": Counter()}
    with contextlib.ExitStack() as stack:
        for _ in range(busy):
            spinner = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", SPIN], start_new_session=True)
            )
            stack.callback(spinner.kill)
        for place, design in enumerate(DESIGNS):
            with railbed.lab(FABRIC | {"design": design}, runtime="netns") as lab:
                records = [("healthy", healthy(lab, seed)) for seed in range(place, runs, len(DESIGNS))]
                for change in BAD_CHANGES if busy else ():
                    record = lab.run(
                        JOBS[0], transport=TRANSPORT | {"ib_retry_cnt": 1}, overrides=[change], expect=CHECKS
                    )
                    records.append(("bad", record))
            for kind, record in records:
                judgement = railbed.judge(record)
                verdicts[kind][judgement.verdict] += 1
                if judgement.verdict != ("pass" if kind == "healthy" else "fail"):
                    reason = next(
                        check.reason for check in judgement.checks if check.verdict == judgement.verdict
                    )
                    print(f"{kind} {design}, seed {record.seed}: {judgement.verdict}: {reason}", flush=True)
    for kind, counts in verdicts.items():
        if counts:
            print(f"{kind}: {dict(counts)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:] or ["100"]))
