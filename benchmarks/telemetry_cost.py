"""What telemetry costs a run."""

from statistics import fmean

import railbed

RUNS = 5

if __name__ == "__main__":
    busbws: dict[bool, list[float]] = {True: [], False: []}
    with railbed.lab("small", runtime="netns") as lab:
        for telemetry in (True, False) * RUNS:
            record = lab.run(railbed.all_reduce("1MiB"), telemetry=telemetry, dilation=100_000)
            busbws[telemetry].append(record.jobs[0].busbw_gbps or 0)
    on, off = fmean(busbws[True]), fmean(busbws[False])
    print(f"busbw with telemetry {on:,.1f}, without {off:,.1f} Gbit/s: {on / off - 1:+.2%}, target 1%")
