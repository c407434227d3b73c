"""What a long command is doing, on standard error: live on a terminal, plain lines elsewhere."""

import contextlib
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """A message is a step, and after a tab its changing detail."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True, highlight=False, soft_wrap=True)
    begun, current = time.monotonic(), ""
    with console.status("starting") if console.is_interactive else contextlib.nullcontext() as live:

        def notify(message: str) -> None:
            nonlocal current
            step, _, detail = message.partition("\t")
            if step != current:
                current = step
                console.print(Text(f"{time.monotonic() - begun:5.1f} s  {step}", "dim"))
            if live:
                live.update(Text(detail or "working"))

        yield notify
