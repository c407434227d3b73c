# 16 GPUs: each leaf has four servers and only two uplinks.
version: 1
name: oversubscribed
servers: 8
rails: 2
servers_per_unit: 4
spines: 2
oversubscription: 2:1
