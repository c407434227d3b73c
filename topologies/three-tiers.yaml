# 8 GPUs in two pods under four cores, on switches whose 800G ports are split in two.
version: 1
name: three-tiers
servers: 8
rails: 1
switch_ports: 2
breakout: 2
units_per_pod: 2
cores: 4
