# 1,024 GPUs: four units of 32 servers with 8 rails, on 64-port switches.
version: 1
name: thousand-gpus
servers: 128
rails: 8
link_speed: 400G
switch_ports: 64
