# Without PXN, three quarters of an all-to-all change rail, over the spines.
version: 1
topology: ../topologies/small.yaml
traffic:
  collective: all-to-all
  size: 512KiB
  iterations: 2
  pxn: false
