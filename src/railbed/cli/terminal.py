"""Printing what Rich has laid out."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import RenderableType


def show(renderable: "RenderableType", *, log_width: int, to_stderr: bool = False) -> None:
    """`log_width` is the width where there is no terminal."""
    from rich.console import Console

    console = Console(stderr=to_stderr, highlight=False)
    if not console.is_terminal:
        console.width = log_width
    with console.capture() as shown:
        console.print(renderable)
    click.echo("\n".join(line.rstrip() for line in shown.get().splitlines()), err=to_stderr)
