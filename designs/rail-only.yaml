# The same cluster with one chassis of 128 × 800G per rail, and no spine.
version: 1
design: rail-only
servers: 250
rails: 8
link_speed: 400G
switch_ports: 128
breakout: 2
latency: {hop: 1800ns, nic: 2us, scale_up: 1us}   # assumptions
