# 8 GPUs, with storage, front-end and out-of-band networks beside their fabric.
version: 1
name: side-networks
design: rail-only
servers: 4
rails: 2
storage: {link_speed: 200G, servers_per_unit: 2, spines: 2}
front_end: {link_speed: 100G}
out_of_band: {link_speed: 1G}
