"""What a long command is doing, on standard error: live on a terminal, plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import click

_Show = Callable[[str], None]


@contextlib.contextmanager
def _display() -> Iterator[tuple[_Show, _Show]]:
    """How to show a line that stays, and one that the next replaces. Only a terminal pays for Rich."""
    if not sys.stderr.isatty():
        yield lambda line: click.echo(line, err=True), lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True, highlight=False, soft_wrap=True)
    with console.status("starting") as live:
        yield lambda line: console.print(Text(line, "dim")), lambda detail: live.update(Text(detail))


@contextlib.contextmanager
def showing_progress() -> Iterator[_Show]:
    """A message is a step, and after a tab its changing detail."""
    begun, current = time.monotonic(), ""
    with _display() as (show_step, show_detail):

        def notify(message: str) -> None:
            nonlocal current
            step, _, detail = message.partition("\t")
            if step != current:
                current = step
                show_step(f"{time.monotonic() - begun:5.1f} s  {step}")
            show_detail(detail or "working")

        yield notify
