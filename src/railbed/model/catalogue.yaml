# What parts cost and draw, and how a hall is laid out. Replace the assumptions with your own quotes:
#   railbed catalogue > quotes.yaml; railbed size SPEC --catalogue quotes.yaml
# Your file needs only what differs. A part is known by its kind and its speed. A switch's speed is that of all
# its ports together. For a speed that is not listed, the nearest part is scaled in proportion.
version: 1
currency: USD
floor:
  source: assumption
  gpus_per_rack: 32       # a larger scale-up domain has a rack to itself
  rack_pitch_m: 0.8
  row_pitch_m: 3.6
  in_rack_m: 2            # a cable inside one rack
  to_tray_m: 8            # what a cable between racks needs to go up, come down and leave slack
  dac_reach_m: 2.5
  aoc_reach_m: 30
  twisted_pair_reach_m: 100   # for links of 10G or less
parts:
  # Without transceivers.
  - {kind: ethernet-switch, speed: 64G, price: 2500, watts: 80, source: assumption}
  - {kind: ethernet-switch, speed: 6.4T, price: 14000, watts: 350, source: assumption}
  - {kind: ethernet-switch, speed: 12.8T, price: 20000, watts: 450, source: assumption}
  - {kind: ethernet-switch, speed: 25.6T, price: 32000, watts: 700, source: assumption}
  - {kind: ethernet-switch, speed: 51.2T, price: 52000, watts: 1000, source: assumption}
  # A chassis, which holds two tiers of chips.
  - {kind: ethernet-switch, speed: 102.4T, price: 220000, watts: 5000, source: assumption}
  - {kind: infiniband-switch, speed: 25.6T, price: 38000, watts: 750, source: assumption}
  - {kind: infiniband-switch, speed: 115.2T, price: 160000, watts: 2900, source: assumption}

  - {kind: nic, speed: 100G, price: 600, watts: 15, source: assumption}
  - {kind: nic, speed: 200G, price: 1100, watts: 20, source: assumption}
  - {kind: nic, speed: 400G, price: 1600, watts: 25, source: assumption}
  - {kind: nic, speed: 800G, price: 2400, watts: 50, source: assumption}

  # Whole cables, with both ends.
  - {kind: twisted-pair, speed: 1G, price: 5, price_per_m: 0.5, watts: 0, source: assumption}
  - {kind: dac, speed: 400G, price: 120, watts: 0, source: &dac "price: assumption; watts: near zero by docs.nvidia.com/networking/display/MCP7Y60HXXX400pub"}
  - {kind: dac, speed: 800G, price: 200, watts: 0, source: *dac}
  - {kind: aoc, speed: 400G, price: 750, price_per_m: 3, watts: 16, source: assumption}
  - {kind: aoc, speed: 800G, price: 1400, price_per_m: 6, watts: 28, source: assumption}
  - {kind: single-mode, price: 30, price_per_m: 1, watts: 0, source: assumption}

  # One end of a single-mode link. A co-packaged one is what a port adds to its switch.
  - {kind: dsp, speed: 400G, price: 500, watts: 9, source: assumption}
  - {kind: dsp, speed: 800G, price: 850, watts: 15, source: &optics "price: assumption; watts: the middle of the range in axiomupgrades.com/inside-the-stack-detail/800g-lpo-vs-dsp-in-ai-clusters-measured-power-thermal-load-and-failure-domains"}
  - {kind: lpo, speed: 400G, price: 380, watts: 5, source: assumption}
  - {kind: lpo, speed: 800G, price: 650, watts: 8.5, source: *optics}
  - {kind: cpo, speed: 800G, price: 550, watts: 5.5, source: assumption}
