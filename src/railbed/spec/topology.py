"""The rail spec."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from railbed.spec.examples import find
from railbed.spec.section import FORMAT_VERSION, AnyCase, Name, Section, Version, shown
from railbed.spec.units import RateBps, Ratio, WallSeconds
from railbed.spec.yaml_reader import Origin, read_yaml

Design = Literal["rail-optimized", "planes", "rail-only", "clos"]
SwitchOs = Literal["sonic", "frr"]


def _image_name(name: str) -> str:
    """Containerlab expands templates and variables in a topology, so only Docker's own alphabet passes."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:@/-]{0,399}", name):
        raise ValueError(f"{shown(name)} is not an image's name, like docker-sonic-vs:latest")
    return name


ImageName = Annotated[str, AfterValidator(_image_name)]


class Images(Section):
    """The container images of a Containerlab lab."""

    sonic: ImageName = "docker-sonic-vs:latest"
    frr: ImageName = "railbed-frr:latest"
    host: ImageName = "railbed-host:latest"


class Spec(Section):
    """A GPU cluster's compute fabric."""

    version: Version = FORMAT_VERSION
    name: Name = "fabric"
    """Names the lab. The default is the file's name."""
    design: Annotated[Design, AnyCase] = "rail-optimized"
    servers: int = Field(ge=1, le=16_384)
    rails: int = Field(ge=1, le=128)
    """GPUs, and NICs, per server."""
    link_speed: RateBps = 400 * 10**9
    servers_per_unit: int | None = Field(default=None, ge=1, le=16_384)
    """Servers that share one leaf per rail. The default is as many as switch_ports allows."""
    switch_ports: int = Field(default=64, ge=1, le=4096)
    spines: int | None = Field(default=None, ge=0, le=4096)
    """Per plane in `planes`. The default is the fewest that have the ports and share uplinks evenly."""
    oversubscription: Ratio = Fraction(1)
    """A full leaf's downlinks over its uplinks."""
    scale_up_speed: RateBps = 450 * 8 * 10**9
    """Each GPU's link to the others in its server, each way."""
    pcie_speed: RateBps | None = None
    """A ceiling on what a NIC sends, as when GPUDirect is off."""
    bfd: bool = False
    """Whether BFD watches every BGP session. Three missed packets end one."""
    bfd_interval: WallSeconds = Field(default=0.2, ge=0.05, le=10)
    switch_os: Annotated[SwitchOs | None, AnyCase] = None
    """What the switches of a Containerlab lab run. The default is sonic. Namespaces always run FRR."""
    images: Images = Field(default_factory=Images)

    @property
    def container_os(self) -> SwitchOs:
        return self.switch_os or "sonic"

    @classmethod
    def prepare(cls, values: dict[str, Any], origin: Origin) -> dict[str, Any]:
        if "topology" in values:
            raise origin.error("this is an experiment, where a rail spec was expected", "topology")
        return {"name": name_from_file(origin.file, "fabric")} | values


def name_from_file(file: Path | None, fallback: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", file.stem if file else "").strip("-_")[:32] or fallback


def load_spec(reference: str | Path, beside: Path | None = None) -> Spec:
    return Spec.model_validate(read_yaml(find(reference, "topologies", beside)))
