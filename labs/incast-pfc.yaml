# The incast of `incast-lossy` with PFC: pauses, and no loss.
version: 1
topology: ../topologies/one-rail.yaml
traffic:
  collective: incast
  size: 4MiB
  iterations: 1
  transport: {pfc: true, ecn: false}
