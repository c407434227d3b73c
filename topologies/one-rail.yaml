# 8 GPUs on a single rail, in two units under four spines: the quickest lab that has ECMP.
version: 1
name: one-rail
servers: 8
rails: 1
servers_per_unit: 4
spines: 4
