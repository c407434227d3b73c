# AllReduce from 128 KiB to 4 MiB, printed as nccl-tests' table.
version: 1
collective: all-reduce
size: 128KiB
max_size: 4MiB
step_factor: 2
iterations: 2
