"""The commands for a real cluster's files."""

import click

COMMANDS: list[click.Command] = []
