"""The Containerlab topology."""

import yaml

from railbed.fabric.graph import Fabric


def clab_yml(fabric: Fabric) -> str:
    nodes = {
        node.name: {
            "kind": "linux" if node.role == "server" else "sonic-vs",
            "binds": [f"nodes/{node.name}:/etc/railbed:ro"],
        }
        for node in fabric.nodes
    }
    kinds = {"sonic-vs": {"image": "docker-sonic-vs:latest"}, "linux": {"image": "railbed-host:latest"}}
    links = [{"endpoints": [f"{end.node}:{end.port}" for end in (link.a, link.b)]} for link in fabric.links]
    topology = {"name": fabric.spec.name, "topology": {"kinds": kinds, "nodes": nodes, "links": links}}
    return yaml.safe_dump(topology, sort_keys=False, default_flow_style=None)
