# 32 GPUs: one switch per rail, and no spine.
version: 1
name: rail-only
design: rail-only
servers: 8
rails: 4
link_speed: 400G
