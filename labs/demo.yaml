# An AllReduce on 32 GPUs while a leaf loses a spine, and then another leaf dies for three seconds.
version: 1
topology: ../topologies/small.yaml
traffic: ../traffic/all-reduce.yaml
faults:
  - {at: 2s, link-down: [leaf-u0-r1, spine0]}
  - {at: 4s, switch-down: leaf-u1-r2, for: 3s}
expect: [rail-locality, ecmp-spread, failure-isolation]
