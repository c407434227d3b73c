"""The lab on Kubernetes: a Clabernetes Topology, and a ConfigMap with each node's files."""

import re
from typing import Any

import yaml

from railbed.fabric.graph import Fabric
from railbed.render.containerlab import as_yaml, node_files, portable_topology

_MAX_OBJECT_BYTES = 1 << 20


class _Dumper(yaml.SafeDumper):
    """Writes a file's text as a block, so that it reads as it does in the file."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def manifest(fabric: Fabric) -> str:
    name = _label(fabric.spec.name)
    definition = as_yaml(portable_topology(fabric, name))
    if len(definition) > _MAX_OBJECT_BYTES:
        raise fabric.spec.error(
            f"this lab's topology is {len(definition) / 2**20:.1f} MiB, and a Kubernetes object holds 1 MiB",
            "servers",
        )
    objects: list[dict[str, Any]] = []
    mounts = {}
    for node, files in node_files(fabric).items():
        config_map = f"{name}-{node}-files"
        objects.append(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": config_map}, "data": files}
        )
        mounts[node] = [{"configMapName": config_map, "filePath": f"nodes/{node}"}]
    objects.append(
        {
            "apiVersion": "clabernetes.containerlab.dev/v1alpha1",
            "kind": "Topology",
            "metadata": {"name": name},
            "spec": {
                "naming": "prefixed",
                "expose": {"disableExpose": True},  # or every node would ask for a load balancer
                "deployment": {"filesFromConfigMap": mounts},
                "definition": {"containerlab": definition},
            },
        }
    )
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False)


def _label(name: str) -> str:
    """Services are named after the Topology: lower case, and a letter first."""
    label = re.sub(r"[_-]+", "-", name.lower()).strip("-")
    return label if label[0].isalpha() else f"lab-{label}"
