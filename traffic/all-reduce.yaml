# A ring AllReduce over all GPUs, one ring per rail.
version: 1
collective: all-reduce
algorithm: ring
size: 1MiB
iterations: 4
