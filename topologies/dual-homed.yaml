# 8 GPUs in scale-up domains of two servers, each NIC with a port on two leaves.
version: 1
name: dual-homed
servers: 8
rails: 1
scale_up_domain: 2
nic_ports: 2
nic_wiring: dual-homed
link_speed: 200G
servers_per_unit: 4
spines: 2
