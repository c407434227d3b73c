# One NIC's link at a quarter of its speed makes the whole AllReduce four times slower.
version: 1
topology: ../topologies/small.yaml
traffic:
  collective: all-reduce
  size: 1MiB
  iterations: 1
faults:
  - {link-slow: [server2, leaf-u0-r1], speed: 100G}
