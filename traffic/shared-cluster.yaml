# Training on 24 GPUs and inference on 8, while a checkpoint is written in the lossy class.
version: 1
jobs:
  - name: training
    training: {tensor: 4, data: 6, compute: 1us, gradient_size: 512KiB}
    iterations: 3
  - name: inference
    collective: all-reduce
    size: 128KiB
    gap: 1us
    gpus: 8
    iterations: 10
  - name: checkpoint
    collective: incast
    size: 1MiB
    placement: [server7:0, server0:0, server1:0, server2:0]
    lossless: false
    iterations: 1
