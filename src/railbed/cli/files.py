"""The commands that need no lab."""

import dataclasses
import json
import sys
from pathlib import Path

import click

from railbed.cli import options
from railbed.cli.images import images


@click.command()
@click.argument("spec")
@click.option("-o", "--out", type=options.PATH, metavar="DIR", help="The default is build/NAME.")
@options.switch_os
@click.option("--clabernetes", is_flag=True, help="Also write NAME.clabernetes.yaml, for Kubernetes.")
@options.as_json
def generate(spec: str, out: Path | None, clabernetes: bool, as_json: bool) -> None:
    """Write a Containerlab topology and every node's configs."""
    from railbed.api import entry
    from railbed.spec.topology import load_spec

    loaded = load_spec(spec)
    out = out or Path("build", loaded.name)
    fabric = entry.generate(loaded, out, clabernetes=clabernetes)
    topology = out / f"{loaded.name}.clab.yml"
    fields = {
        "name": loaded.name,
        "topology": str(topology),
        "nodes": len(fabric.nodes),
        "links": len(fabric.links),
    }
    written = str(topology)
    if clabernetes:
        fields["manifest"] = str(out / f"{loaded.name}.clabernetes.yaml")
        written += f" and {fields['manifest']}"
    options.answer(as_json, fields, f"wrote {written}: {fabric.summary()}")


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
    from railbed.runtime.containerlab_needs import examine_containerlab
    from railbed.runtime.doctor import examine
    from railbed.runtime.variables import images_in_force
    from railbed.spec.topology import Images

    findings = examine()
    ready = all(finding.ok for finding in findings)
    lines = [f"{'ok' if each.ok else 'MISSING':8}{each.subject}: {each.detail}" for each in findings]
    optional = examine_containerlab(images_in_force(Images())) if sys.platform == "linux" else []
    lines += [
        f"{'ok' if each.ok else 'absent':8}{each.subject} (optional): {each.detail}" for each in optional
    ]
    lines.append("This machine can run labs." if ready else "This machine cannot run labs yet.")
    fields = {
        "ready": ready,
        "findings": [dataclasses.asdict(each) for each in findings],
        "containerlab": [dataclasses.asdict(each) for each in optional],
    }
    options.answer(as_json, fields, "\n".join(lines))
    return 0 if ready else 4


COMMANDS = [generate, schema, examples, images, doctor]
