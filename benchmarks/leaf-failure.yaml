# The run of speed.py on 1,024 GPUs. A ring would take 2 million messages, and this tree takes 65,000.
version: 1
topology: thousand-gpus
traffic:
  algorithm: tree
  size: 1MiB
  iterations: 1
  transport: {buffer: 256KiB}
faults:
  - {at: 5s, switch-down: leaf-u1-r2, for: 8s}
expect: [rail-locality, ecmp-spread, failure-isolation]
