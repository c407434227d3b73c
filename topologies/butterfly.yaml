# 18 GPUs with no spine: each leaf is linked to the others of its rail and of its unit.
version: 1
name: butterfly
design: butterfly
servers: 9
rails: 2
servers_per_unit: 3
