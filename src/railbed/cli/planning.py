"""The commands of the model, which need no lab."""

import click

COMMANDS: list[click.Command] = []
