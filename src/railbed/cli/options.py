"""Options that several commands take, and the answer to --json."""

import json
from pathlib import Path
from typing import Any

import click

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
lab = click.option("--lab", metavar="NAME", help="Which lab, where there are several.")
runtime = click.option(
    "--runtime", default="netns", show_default=True, metavar="NAME", help="What runs the nodes."
)
PATH = click.Path(path_type=Path)


def answer(as_json: bool, fields: dict[str, Any], text: str) -> None:
    click.echo(json.dumps(fields) if as_json else text)
