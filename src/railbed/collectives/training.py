"""One training step: all forward passes, all backward passes (GPipe's order), then the gradients.

A GPU does one thing at a time, so communication does not overlap with compute, except that a
stage does not wait for what it sends to the next.
"""

from collections.abc import Sequence

from railbed.collectives.catalogue import COLLECTIVES
from railbed.collectives.lanes import WHOLE, Group, Lane, Need
from railbed.collectives.point_to_point import messages
from railbed.fabric.graph import Gpu
from railbed.spec.workload import Collective, Job, Training


class _Step:
    def __init__(self, job: Job) -> None:
        self.lanes: list[Lane] = []
        self._job = job
        self._awaits: dict[Gpu, list[int]] = {}

    def add(self, lanes: list[Lane]) -> None:
        """Each lane starts when its source has all that was meant for it so far."""
        base = len(self.lanes)
        for lane in lanes:
            own = (Need(base + need.lane, need.lead) for need in lane.needs)
            earlier = (Need(index, WHOLE) for index in self._awaits.get(lane.source, ()))
            self.lanes.append(lane._replace(needs=(*own, *earlier), cargo=None))
        for index, lane in enumerate(lanes, start=base):
            self._awaits.setdefault(lane.target, []).append(index)

    def compute(self, gpus: Sequence[Gpu], fabric_s: float) -> None:
        self.add([Lane(gpu, gpu, 1, 0, compute_fabric_s=fabric_s) for gpu in gpus])
        for gpu in gpus:
            del self._awaits[gpu][:-1]  # waiting for the compute implies the rest

    def collective(self, kind: Collective, gpus: Sequence[Gpu], size: int) -> None:
        if len(gpus) > 1 and size:
            self.add(COLLECTIVES[kind].lanes(Group(gpus, self._job), size))


def training_step(group: Group, plan: Training) -> list[Lane]:
    step = _Step(group.job)
    width = plan.tensor * plan.data
    stages = [group.ranks[start : start + width] for start in range(0, plan.gpus, width)]
    for order, compute in ((stages, plan.compute), (stages[::-1], 2 * plan.compute)):
        # Later stages go first in each tick, so that a stage waits only for its own microbatch.
        for tick in range(plan.microbatches + plan.pipeline - 1):
            for place in reversed(range(max(0, tick - plan.microbatches + 1), min(tick + 1, plan.pipeline))):
                _one_pass(step, plan, order[place], compute)
                if place + 1 < plan.pipeline and plan.pipeline_size:
                    both = Group([*order[place], *order[place + 1]], group.job)
                    step.add(messages(both, ((n, width + n, plan.pipeline_size) for n in range(width))))
    for stage in stages:
        for shard in range(plan.tensor):
            step.collective("all-reduce", stage[shard :: plan.tensor], plan.gradient_size)
    return step.lanes


def _one_pass(step: _Step, plan: Training, stage: Sequence[Gpu], compute_fabric_s: float) -> None:
    step.compute(stage, compute_fabric_s)
    for start in range(0, len(stage), plan.tensor):
        step.collective("all-reduce", stage[start : start + plan.tensor], plan.tensor_size)
    for _ in ("dispatch", "combine"):
        for shard in range(plan.tensor):
            replicas = stage[shard :: plan.tensor]
            for start in range(0, plan.data, plan.expert):
                step.collective("all-to-all", replicas[start : start + plan.expert], plan.expert_size)
