"""A Mininet script for the system's Python. It prints the nodes' process ids, and ends with its input."""

import json
import sys
from pathlib import Path

from mininet.net import Mininet  # type: ignore[import-not-found]

plan = json.loads(Path(sys.argv[1]).read_text())
Mininet.inited = True  # else it raises limits of the whole machine
net = Mininet(controller=None)
for name, private in plan["nodes"].items():
    net.addHost(name, ip=None, privateDirs=private)
for (a, a_port), (b, b_port) in plan["links"]:
    # start.sh sets addresses and brings ports up, so Mininet is spared eight `ifconfig`s a link.
    net.addLink(a, b, intfName1=a_port, intfName2=b_port, addr1=None, addr2=None, up=None)
net.start()

for host in net.hosts:
    host.sendCmd(f"sh nodes/{host.name}/start.sh && echo started")
for host in net.hosts:
    if "started" not in (output := host.waitOutput()).split():
        sys.exit(f"{host.name}: {output}")
print(json.dumps({host.name: host.pid for host in net.hosts}), flush=True)

sys.stdin.read()
for name, private in plan["nodes"].items():
    if private:
        net[name].cmd("kill -KILL $(cat /run/frr/*.pid)")
net.stop()
