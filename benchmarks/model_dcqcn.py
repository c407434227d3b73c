"""How much of a congested port the lab's DCQCN keeps busy: the figures behind `model/congestion.py`."""

from statistics import fmean

import railbed

RUNS = 3
SIZES_KIB = (256, 1024, 4096, 16384)
"""Of all senders together."""


def main() -> None:
    print("| senders × queue pairs |", " | ".join(f"{size} KiB" for size in SIZES_KIB), "|")
    with railbed.lab({"design": "rail-only", "servers": 8, "rails": 1}, runtime="netns") as lab:
        for senders, pairs in ((2, 1), (3, 1), (4, 1), (7, 1), (2, 8)):
            cells = []
            for size in SIZES_KIB:
                incast = railbed.job(
                    collective="incast",
                    size=1024 * size * (senders + 1) // senders,
                    gpus=senders + 1,
                    qps_per_connection=pairs,
                    iterations=1,
                )
                jobs = [lab.run(incast, seed=seed).jobs[0] for seed in range(RUNS if size < 16384 else 1)]
                cells.append(jobs[0].ideal_fabric_s / fmean(job.times_fabric_s[0] for job in jobs))
            print(f"| {senders} × {pairs} |", " | ".join(f"{cell:.2f}" for cell in cells), "|", flush=True)


if __name__ == "__main__":
    main()
