# Seven senders and one receiver, with neither PFC nor ECN: the queue overflows, and senders go back N.
version: 1
topology: ../topologies/one-rail.yaml
traffic:
  collective: incast
  size: 4MiB
  iterations: 1
  transport: {pfc: false, ecn: false, ib_timeout: 14}
