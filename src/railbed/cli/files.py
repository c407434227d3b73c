"""The commands that need no lab."""

import dataclasses
import json
from pathlib import Path

import click

from railbed.cli import options


@click.command()
@click.argument("spec")
@click.option("-o", "--out", type=options.PATH, metavar="DIR", help="The default is build/NAME.")
@options.as_json
def generate(spec: str, out: Path | None, as_json: bool) -> None:
    """Write a Containerlab topology and every node's configs."""
    from railbed.api import entry
    from railbed.spec.topology import load_spec

    loaded = load_spec(spec)
    out = out or Path("build", loaded.name)
    fabric = entry.generate(loaded, out)
    topology = out / f"{loaded.name}.clab.yml"
    fields = {
        "name": loaded.name,
        "topology": str(topology),
        "nodes": len(fabric.nodes),
        "links": len(fabric.links),
    }
    options.answer(as_json, fields, f"wrote {topology}: {fabric.summary()}")


@click.command()
@click.argument("kind", type=click.Choice(["spec", "workload", "experiment"]))
@options.as_json
def schema(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of a kind of file."""
    from railbed.experiment.schema import json_schema

    click.echo(json.dumps(json_schema(kind), indent=None if as_json else 2))


@click.command()
@options.as_json
def examples(as_json: bool) -> None:
    """List the example specs, workloads and experiments."""
    from railbed.spec.examples import examples as found

    kinds = {kind: found(kind) for kind in ("topologies", "traffic", "labs")}
    lines = []
    for kind, paths in kinds.items():
        lines.append(f"{kind}:")
        for name, path in paths.items():
            first_line = path.read_text(encoding="utf-8").partition("\n")[0]
            lines.append(f"  {name:22}{first_line.lstrip('# ')}")
    fields = {kind: {name: str(path) for name, path in paths.items()} for kind, paths in kinds.items()}
    options.answer(as_json, fields, "\n".join(lines))


@click.command()
@options.as_json
def doctor(as_json: bool) -> int:
    """Say what this machine lacks for a lab, and how to get it."""
    from railbed.runtime.doctor import examine

    findings = examine()
    ready = all(finding.ok for finding in findings)
    lines = [f"{'ok' if each.ok else 'MISSING':8}{each.subject}: {each.detail}" for each in findings]
    lines.append("This machine can run labs." if ready else "This machine cannot run labs yet.")
    options.answer(
        as_json, {"ready": ready, "findings": [dataclasses.asdict(f) for f in findings]}, "\n".join(lines)
    )
    return 0 if ready else 4


COMMANDS = [generate, schema, examples, doctor]
