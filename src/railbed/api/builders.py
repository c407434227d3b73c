"""Jobs and faults for scripts. Every argument reads as it does in a file."""

from typing import Any

from railbed.faults.fault import Fault
from railbed.faults.links import LinkDown, LinkSlow
from railbed.faults.switches import SwitchDown
from railbed.spec.workload import Job

Time = str | float


def job(**settings: Any) -> Job:
    """Any job, from the keys of a workload file."""
    return Job.model_validate(settings)


def all_reduce(size: str | int, **settings: Any) -> Job:
    return job(collective="all-reduce", size=size, **settings)


def link_down(one: str, other: str, *, at: Time = 0, duration: Time | None = None) -> Fault:
    return LinkDown.model_validate({"link-down": (one, other), "at": at, "for": duration})


def link_slow(one: str, other: str, speed: str, *, at: Time = 0, duration: Time | None = None) -> Fault:
    return LinkSlow.model_validate({"link-slow": (one, other), "speed": speed, "at": at, "for": duration})


def switch_down(switch: str, *, at: Time = 0, duration: Time | None = None) -> Fault:
    return SwitchDown.model_validate({"switch-down": switch, "at": at, "for": duration})
