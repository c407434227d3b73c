# 2,000 GPUs on switches of 64 × 800G, each port split into two 400G links.
version: 1
design: rail-optimized
servers: 250
rails: 8
link_speed: 400G
switch_ports: 64
breakout: 2
latency: {hop: 600ns, nic: 2us, scale_up: 1us}   # assumptions
