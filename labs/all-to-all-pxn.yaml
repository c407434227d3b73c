# With PXN, an all-to-all changes no rail in the fabric.
version: 1
topology: ../topologies/small.yaml
traffic: ../traffic/all-to-all.yaml
expect:
  rail-locality: {max_cross_rail: 0}
  ecmp-spread:
  failure-isolation:
