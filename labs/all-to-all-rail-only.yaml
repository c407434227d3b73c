# PXN lets an all-to-all complete with no spine at all. With `pxn: false` it is refused.
version: 1
topology: ../topologies/rail-only.yaml
traffic: ../traffic/all-to-all.yaml
