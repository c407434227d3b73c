"""The commands that judge more than one run."""

from pathlib import Path
from typing import Any

import click

from railbed.cli import completion, options
from railbed.cli.progress import showing_progress
from railbed.cli.verdicts import Outcome, deliver, output_options


@click.command()
@click.argument("before", type=options.PATH)
@click.argument("after", type=options.PATH)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 100),
    default=3,
    show_default=True,
    metavar="PERCENT",
    help="A slowdown of up to this much is none.",
)
@output_options
def diff(before: Path, after: Path, tolerance: float, **output: Any) -> int:
    """Compare two records, and fail on a regression beyond the noise."""
    from rich.text import Text

    from railbed.checks import regression
    from railbed.record.storage import load_record
    from railbed.report import markdown, terminal

    judgement = regression.diff(load_record(before), load_record(after), tolerance=tolerance / 100)
    title = f"{before} → {after}"
    outcome = Outcome(
        "diff",
        judgement,
        lambda: {"before": str(before), "after": str(after)},
        lambda: terminal.verdicts(Text(title, "bold"), [], judgement),
        lambda: markdown.verdicts(title, judgement, []),
    )
    return deliver(outcome, **output)


@click.command()
@click.argument(
    "experiment",
    default=options.own_or(options.OWN_EXPERIMENT, "small"),
    shell_complete=completion.file_or_example("labs", "topologies"),
)
@click.option("--all", "every", is_flag=True, help="Every link and switch, and not one of each kind.")
@options.out
@options.runtime
@output_options
def sweep(experiment: str, every: bool, out: Path | None, runtime: str, **output: Any) -> int:
    """Fail each link and switch in turn, and rank them by damage.

    EXPERIMENT may also be a spec. The default is railbed.yaml if it is here, or else the example `small`.
    """
    import dataclasses

    from rich.text import Text

    from railbed.api import sweeps
    from railbed.report import findings, markdown, terminal

    out = out or options.new_folder("sweep")
    with showing_progress() as notify:
        swept = sweeps.sweep(experiment, every=every, out=out, runtime=runtime, progress=notify)
    title, rows = f"sweep of {swept.name}", findings.sweep_rows(swept)
    note = f"Measured in the lab, worst first. The records are in {out}."
    outcome = Outcome(
        swept.name,
        swept.judgement,
        lambda: {"ranking": [dataclasses.asdict(each) for each in swept.ranking], "records": str(out)},
        lambda: terminal.verdicts(
            Text(title, "bold"), [terminal.table(rows), Text(note, "dim"), ""], swept.judgement
        ),
        lambda: markdown.verdicts(title, swept.judgement, [*markdown.table(rows), markdown.plain(note), ""]),
    )
    return deliver(outcome, **output)


COMMANDS = [diff, sweep]
