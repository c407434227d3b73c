"""Users' words in a CSV file."""


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    plain = " ".join(cell.split())
    return f"'{plain}" if plain.startswith(("=", "+", "-", "@")) else plain
