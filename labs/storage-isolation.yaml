# A checkpoint on the storage network leaves an AllReduce alone. Without that network, the check fails.
version: 1
topology: ../topologies/side-networks.yaml
traffic:
  jobs:
    - {name: all-reduce, size: 512KiB, iterations: 2}
    - {name: checkpoint, collective: incast, size: 512KiB, network: storage, iterations: 1}
expect: [storage-isolation, rail-locality, ecmp-spread, failure-isolation]
