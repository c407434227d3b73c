# Under DCQCN, near and far senders get equal shares of one receiver.
version: 1
topology: ../topologies/one-rail.yaml
traffic:
  collective: incast
  size: 16MiB
  iterations: 1
