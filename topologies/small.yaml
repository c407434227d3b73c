# 32 GPUs: two units of four servers, a leaf per rail in each, and two spines that all rails share.
version: 1
name: small
design: rail-optimized
servers: 8
rails: 4
link_speed: 400G
servers_per_unit: 4
spines: 2
oversubscription: 1:1
