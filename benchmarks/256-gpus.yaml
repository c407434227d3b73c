# The middle size of startup.py.
version: 1
servers: 32
rails: 8
link_speed: 400G
switch_ports: 32
