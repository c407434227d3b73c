# 8 GPUs on a single rail, whose two leaves have one uplink each, so that flows must share it.
version: 1
name: one-uplink
servers: 8
rails: 1
servers_per_unit: 4
oversubscription: 4:1
