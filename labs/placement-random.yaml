# Placed at random, the same job crosses the 2:1 uplinks, and changes rail.
version: 1
topology: ../topologies/oversubscribed.yaml
traffic:
  training: {tensor: 2, data: 8, compute: 1us, tensor_size: 128KiB, gradient_size: 256KiB}
  placement: random
  iterations: 2
