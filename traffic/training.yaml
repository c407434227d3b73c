# A training step on 32 GPUs, scaled down: tensor parallel in a server, two stages, four replicas.
version: 1
training:
  tensor: 4
  pipeline: 2
  data: 4
  microbatches: 4
  compute: 1us
  tensor_size: 256KiB
  pipeline_size: 64KiB
  gradient_size: 256KiB
iterations: 3
