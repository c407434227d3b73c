# Traffic that must cross a 2:1 fabric gets half the bandwidth. Compare with `spraying`.
version: 1
topology: ../topologies/oversubscribed.yaml
traffic:
  collective: send-receive
  shift: 8
  size: 1MiB
  iterations: 2
  transport: {load_balancing: spray, ecn: false}
