# The gate before a change: put yours under `overrides`. One leaf loses a spine in silence, and one loudly.
version: 1
topology:
  servers: 6
  rails: 2
  servers_per_unit: 4
  spines: 2
  bfd: true
traffic:
  collective: all-reduce
  size: 256KiB
  transport: {buffer: 256KiB, ib_timeout: 17}
faults:
  - {at: 1s, link-black-hole: [leaf-u1-r0, spine0], for: 2s}
  - {at: 2s, link-down: [leaf-u0-r1, spine0], for: 1s}
expect:
  - rail-locality
  - ecmp-spread
  - failure-isolation
  - reachability
  - routing
  - path-mtu
  - no-loops
  - convergence-time: {within: 1.5s}
  - recovery
  - min-busbw: {of_ideal: 90%}
  - lossless
overrides:
