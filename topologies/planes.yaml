# 32 GPUs: every rail has its own two leaves and two spines, and no link joins two rails.
version: 1
name: planes
design: planes
servers: 8
rails: 4
link_speed: 400G
servers_per_unit: 4
spines: 2
