# A rail's leaf dies for good, and the job goes on over the other three at three quarters of its bandwidth.
version: 1
topology: ../topologies/small.yaml
traffic:
  collective: all-reduce
  size: 1MiB
  on_rail_failure: reroute
  transport: {ib_retry_cnt: 0}
faults:
  - {at: 3s, switch-down: leaf-u1-r2}
