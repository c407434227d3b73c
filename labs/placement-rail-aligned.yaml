# A rail-aligned training job barely touches the uplinks of a 2:1 fabric.
version: 1
topology: ../topologies/oversubscribed.yaml
traffic:
  training: {tensor: 2, data: 8, compute: 1us, tensor_size: 128KiB, gradient_size: 256KiB}
  placement: rail-aligned
  iterations: 2
