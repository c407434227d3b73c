# The flows of `ecmp-collisions`, each split over 64 queue pairs.
version: 1
topology: ../topologies/one-rail.yaml
traffic:
  collective: send-receive
  shift: 4
  size: 2MiB
  iterations: 2
  qps_per_connection: 64
