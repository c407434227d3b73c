# With ECN and DCQCN the incast's senders slow down, pauses stop, and the victim recovers.
version: 1
topology: ../topologies/one-uplink.yaml
traffic: ../traffic/victim.yaml
