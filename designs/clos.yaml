# The same cluster with all NICs of a server on one leaf.
version: 1
design: clos
servers: 250
rails: 8
link_speed: 400G
switch_ports: 64
breakout: 2
latency: {hop: 600ns, nic: 2us, scale_up: 1us}   # assumptions
