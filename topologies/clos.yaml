# 32 GPUs: all NICs of two servers go to one leaf, under two spines.
version: 1
name: clos
design: clos
servers: 8
rails: 4
link_speed: 400G
servers_per_unit: 2
spines: 2
