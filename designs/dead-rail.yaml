# An experiment: the chassis of rail 0 dies under an AllReduce of all 2,000 GPUs, which goes on over the other rails.
version: 1
topology: rail-only.yaml
traffic: {size: 8GiB, on_rail_failure: reroute}
faults:
  - {at: 1s, switch-down: leaf-u0-r0}
