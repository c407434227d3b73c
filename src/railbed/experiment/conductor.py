"""One run from start to end: survey the fabric, play the jobs under the faults, survey again.

This runs inside the lab, in a worker process.
"""

import contextlib
import datetime
import random
from collections.abc import Sequence

from railbed.errors import LabError
from railbed.experiment import counters, injector, nftables
from railbed.experiment.agents import running_agents
from railbed.experiment.capture import capturing
from railbed.experiment.congestion import Congestion
from railbed.experiment.connections import FIRST_FLOW, agent_setup
from railbed.experiment.evidence import Planned, assemble_flows
from railbed.experiment.fault_player import FaultPlayer
from railbed.experiment.phases import phasing
from railbed.experiment.plan import Plan
from railbed.experiment.probe_plan import Survey, choose_witnesses, plan_survey
from railbed.experiment.shaping import Shaper
from railbed.experiment.slow_forwarding import (
    copied_ports,
    frames_not_copied,
    paced_survey,
    with_copying_losses,
)
from railbed.experiment.traffic import Rig, Traffic
from railbed.fabric.paths import Paths
from railbed.record.record import RECORD_VERSION, Fidelity, MissingNextHop, Record
from railbed.roce import protocol
from railbed.runtime import routes
from railbed.runtime.home import LabState, try_lock
from railbed.runtime.worker import progress

_CALIBRATION_PACKETS = 2000


def conduct(lab: LabState, plan: Plan, caution: float, environment: dict[str, str]) -> Record:
    """`caution` multiplies the dilation that the calibration gives."""
    if not (only_run := try_lock(lab.home.path / "run.lock")):
        raise LabError(f"another run is using the lab '{lab.home.name}'")
    transport = plan.experiment.traffic.transport
    with only_run, contextlib.ExitStack() as stack:
        shaper = Shaper(lab, transport.buffer)
        faults = FaultPlayer(lab, plan, shaper)
        stack.callback(injector.end_run, lab)
        stack.callback(nftables.clear, lab)
        stack.callback(shaper.remove)
        agents = stack.enter_context(
            running_agents(lab, min(plan.experiment.agents, lab.fabric.spec.servers))
        )
        faults.begin()
        shaper.remove()  # a killed run may have left a queue paused
        counters.install(lab)
        stack.enter_context(capturing(lab, plan.captures, plan.capture_folder))
        rig = Rig(lab.fabric, agents, shaper, faults, Congestion(lab, transport, shaper, agents, stack))
        not_copied = frames_not_copied(lab)
        return with_copying_losses(lab, _measure(lab, plan, rig, caution, environment), not_copied)


def _measure(lab: LabState, plan: Plan, rig: Rig, caution: float, environment: dict[str, str]) -> Record:
    started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    experiment, workload = plan.experiment, plan.experiment.traffic
    chance = random.Random(experiment.seed)
    setup = agent_setup(lab, workload, plan.schedules, chance)
    rig.agents.set_up(setup)
    flows: list[Planned] = []
    for connection in setup.connections:
        job = workload.jobs[connection.job].name
        flows += [Planned("data", connection.data, job), Planned("ack", connection.acks, job)]

    progress("surveying the fabric's paths")
    missing = _missing_next_hops(lab, rig, phase=0)
    survey, packet_cpu_s = _survey(lab, rig, flows, chance, phase=0)
    probes = choose_witnesses(survey, counters.sightings(lab), FIRST_FLOW + len(flows))
    flows += [Planned("probe", route) for route in probes]

    traffic = Traffic(rig, plan, setup.connections, packet_cpu_s, caution)
    cuts = phasing(plan.moments, plan.settle_wall_s, len(probes), traffic.pace, workload.transport.buffer)
    length_s = traffic.play(cuts, probes)
    ports = rig.congestion.port_counts()

    phases = cuts.phases(length_s, closing_survey=bool(plan.moments))
    if plan.moments:
        progress("surveying the paths that the faults left")
        injector.converge(lab, rig.faults.impact)
        missing += _missing_next_hops(lab, rig, phase=len(phases) - 1)
        _survey(lab, rig, flows, chance, phase=len(phases) - 1)

    progress("reading the counters")
    counts = rig.agents.ask(protocol.Collect(), protocol.Counts)
    return Record(
        version=RECORD_VERSION,
        name=experiment.name,
        started=started,
        seed=experiment.seed,
        environment=environment | {"ecn_marks": "in packets" if rig.congestion.rewrites else "noted"},
        expect={name: limits.model_dump(mode="json") for name, limits in experiment.expect.items()},
        workload=workload,
        fidelity=_fidelity(rig, traffic, counts, length_s),
        timing=cuts.timing,
        phases=phases,
        faults=rig.faults.faults,
        jobs=tuple(traffic.results()),
        fabric=lab.fabric,
        ports=ports,
        missing_next_hops=tuple(missing),
        flows=tuple(
            assemble_flows(flows, counts, counters.sightings(lab), cuts.timing.probe_interval_wall_s)
        ),
    )


def _missing_next_hops(lab: LabState, rig: Rig, phase: int) -> list[MissingNextHop]:
    return [
        MissingNextHop(phase, *hop) for hop in routes.missing_next_hops(lab, rig.faults.impact.down_links)
    ]


def _survey(
    lab: LabState, rig: Rig, flows: list[Planned], chance: random.Random, phase: int
) -> tuple[Survey, float]:
    """Also gives the CPU time that a packet takes."""
    paths = Paths(rig.fabric, rig.faults.impact.down_links)
    survey = plan_survey(rig.fabric, paths, FIRST_FLOW + len(flows), chance)
    flows += [Planned("survey", route) for route in survey.routes]
    # A small fabric's few flows are sent again until the time is worth measuring.
    packets = survey.routes * (1 + _CALIBRATION_PACKETS // (len(survey.routes) + 1))
    chance.shuffle(packets)  # so that no one receiver's socket has to hold a whole burst
    command = protocol.Survey(phase, packets)
    if copied_ports(lab):
        busy_s = paced_survey(lab, command, lambda part: rig.agents.ask(part, protocol.Done))
    else:
        busy_s = max(answer.busy_s for answer in rig.agents.ask(command, protocol.Done))
    return survey, busy_s / max(1, len(packets))


def _fidelity(rig: Rig, traffic: Traffic, counts: Sequence[protocol.Counts], length_s: float) -> Fidelity:
    runs = [run for run in traffic.runs if run.wall_s]
    late = [*(run.late_s / run.wall_s for run in runs), *(agent.late_s / length_s for agent in counts)]
    return Fidelity(
        late_share=max(rig.congestion.late_share, *late),
        busy_share=max((run.busy_s / run.wall_s for run in runs), default=0.0),
        longest_stall_wall_s=max(agent.longest_stall_s for agent in counts),
        socket_drops=sum(agent.socket_drops for agent in counts),
        fault_delay_wall_s=rig.faults.delay_s,
    )
