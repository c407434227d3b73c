"""Take a leaf down under an AllReduce, and see who is hurt."""

import railbed

with railbed.lab("small") as lab:
    fault = railbed.switch_down("leaf-u0-r1", at="1s", duration="1s")
    record = lab.run(railbed.all_reduce("1MiB"), faults=[fault])

job, isolation = record.jobs[0], railbed.failure_isolation(record)
print(f"busbw {job.busbw_gbps:.0f} Gbit/s; held up for {job.stalled_wall_s:.1f} s of wall time")
print(f"{isolation.verdict}: {isolation.reason}")
assert isolation.passed
