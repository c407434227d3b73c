"""The commands that end in a verdict."""

import functools
import itertools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from railbed.cli import options
from railbed.cli.progress import showing_progress

if TYPE_CHECKING:
    from railbed.record.record import Record

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}

_out = click.option(
    "--out", type=options.PATH, metavar="DIR", help="For the record. The default is under runs/."
)
_pcap = click.option(
    "--pcap",
    multiple=True,
    metavar="LINK",
    help="Capture server0:1, spine0:eth3 or leaf-u0-r1:spine0. Repeatable.",
)
_seed = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="For source ports and random placements."
)


def _judged(command: Callable[..., tuple["Record", Path]]) -> Callable[..., int]:
    """Judge the record that `command` gives, and show it as the options ask."""

    @click.option("--junit", type=options.PATH, metavar="FILE", help="Also write the verdicts as JUnit XML.")
    @click.option(
        "--nccl-table", is_flag=True, help="Print nccl-tests' table; the verdicts go to standard error."
    )
    @options.as_json
    @functools.wraps(command)
    def judge_and_show(junit: Path | None, nccl_table: bool, as_json: bool, **arguments: Any) -> int:
        from rich.console import Console

        from railbed.checks.catalogue import judge
        from railbed.files import write_files
        from railbed.report import junit as junit_report
        from railbed.report import nccl_table as nccl_report
        from railbed.report import summary, terminal

        record, folder = command(**arguments)
        judgement = judge(record)
        if junit:
            write_files({junit: junit_report.junit_xml(record.name, judgement)})
        if as_json:
            click.echo(json.dumps(summary.summary(record, judgement) | {"record": str(folder)}))
        else:
            as_table = nccl_table or any(job.max_size for job in record.workload.jobs)
            if as_table:
                click.echo(nccl_report.nccl_table(record), nl=False)
            console = Console(stderr=as_table, highlight=False)
            if not console.is_terminal:
                console.width = 100_000  # a log keeps each reason on one line
            with console.capture() as shown:
                console.print(terminal.run_report(record, judgement))
            click.echo("\n".join(line.rstrip() for line in shown.get().splitlines()), err=as_table)
            click.echo(f"record:  {folder}", err=as_table)
        return _EXIT_CODES[judgement.verdict]

    return judge_and_show


def _new_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    candidates = (Path("runs", stem + f"-{n}" * (n > 1)) for n in itertools.count(1))
    return next(folder for folder in candidates if not folder.exists())


@click.command()
@click.argument("experiment", default="demo")
@click.option("--lab", metavar="NAME", help="Use this standing lab, and start none.")
@_out
@_pcap
@_seed
@options.runtime
@_judged
def run(
    experiment: str, lab: str | None, out: Path | None, pcap: tuple[str, ...], seed: int | None, runtime: str
) -> tuple["Record", Path]:
    """Start a lab, run an experiment, judge it, and stop the lab."""
    from railbed.api import entry
    from railbed.experiment.definition import load_experiment

    loaded = load_experiment(experiment)
    loaded = loaded if seed is None else loaded.model_copy(update={"seed": seed})
    out = out or _new_folder(loaded.name)
    with showing_progress() as notify:
        live = entry.attach(lab, progress=notify) if lab else None
        return entry.run(loaded, on=live, out=out, pcap=pcap, runtime=runtime, progress=notify), out


@click.command()
@click.argument("workload", default="all-reduce")
@click.option("--with-faults", is_flag=True, help="Take a link down, then a leaf, and heal each.")
@options.lab
@_out
@_pcap
@_seed
@_judged
def traffic(
    workload: str,
    with_faults: bool,
    lab: str | None,
    out: Path | None,
    pcap: tuple[str, ...],
    seed: int | None,
) -> tuple["Record", Path]:
    """Send a workload through a standing lab, and judge it."""
    from railbed.api import entry
    from railbed.faults.defaults import acceptance_faults
    from railbed.spec.workload import load_workload

    loaded = load_workload(workload)
    with showing_progress() as notify:
        live = entry.attach(lab, progress=notify)
        out = out or _new_folder(live.name)
        faults = acceptance_faults(live.fabric) if with_faults else []
        return live.run(loaded, faults, out=out, pcap=pcap, seed=seed or 0), out


@click.command()
@click.argument("folder", metavar="DIR", type=options.PATH)
@_judged
def check(folder: Path) -> tuple["Record", Path]:
    """Judge a stored record again, with no lab."""
    from railbed.record.storage import load_record

    return load_record(folder), folder


COMMANDS = [run, traffic, check]
