"""Filling in a Jinja template for one node. Templates come from pull requests, so they are confined."""

import dataclasses
import sys
import traceback
from collections.abc import Callable
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from railbed.fabric.graph import Fabric, Node
from railbed.render.frr import frr_conf

MAX_CHARACTERS = 1 << 20
_MAX_STEPS = 300_000
_FILTERS = (
    "default",
    "first",
    "int",
    "join",
    "last",
    "length",
    "list",
    "lower",
    "map",
    "rejectattr",
    "selectattr",
    "sort",
    "string",
    "trim",
    "unique",
    "upper",
)
_METHODS = ("endswith", "items", "keys", "split", "splitlines", "startswith", "values", "cycle", "changed")


class TemplateError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Sandbox(ImmutableSandboxedEnvironment):
    """It lacks whatever makes a huge value in one step."""

    intercepted_binops = frozenset({"*", "**", "%"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or not all(isinstance(n, int) and abs(n) < 1 << 64 for n in (left, right)):
            raise SecurityError("* and % take whole numbers here, and there is no **")
        return super().call_binop(context, operator, left, right)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return super().is_safe_attribute(obj, attr, value) and (attr in _METHODS or not callable(value))

    def wrap_str_format(self, value: Any) -> None:
        """So that str.format is refused like any other method."""


def _replace(text: str, old: str, new: str) -> str:
    """A replacement that finds nothing would leave a change out in silence."""
    if old not in text:
        raise ValueError(f"replace found no {old!r}")
    if text.count(old) * len(new) > MAX_CHARACTERS:
        raise ValueError("replace makes the text too long")
    return text.replace(old, new)


def _variables(fabric: Fabric, node: Node) -> dict[str, Any]:
    nodes = {each.name: dataclasses.asdict(each) for each in fabric.nodes}
    ports: list[dict[str, Any]] = [
        {
            "name": port.near.port,
            "address": port.near.address,
            "peer": nodes[port.far.node],
            "peer_address": port.far.address,
            "up": port.faces_up,
        }
        for port in fabric.ports_of[node.name]
    ]
    return {
        "node": nodes[node.name],
        "nodes": nodes,
        "ports": ports,
        "uplinks": [port for port in ports if port["up"]],
        "sessions": [port for port in ports if port["peer"]["asn"] and node.asn],
        "generated": frr_conf(fabric, node) if node.asn else "",
    }


def _step_counter() -> Callable[..., Any]:
    steps = 0

    def count(frame: Any, *_: object) -> Callable[..., Any]:
        nonlocal steps
        steps += 1
        if steps > _MAX_STEPS:
            raise ValueError("the template takes too long")
        if frame.f_code.co_filename == "<template>" and any(
            isinstance(value, str | list | tuple) and len(value) > MAX_CHARACTERS
            for value in frame.f_locals.values()
        ):
            raise ValueError("a value grows too long")
        return count

    return count


def fill_in(source: str, fabric: Fabric, node: Node) -> str:
    if "{" not in source:
        return source
    sandbox = _Sandbox(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, optimized=False)
    sandbox.filters = {name: sandbox.filters[name] for name in _FILTERS} | {"replace": _replace}
    sandbox.globals = {"range": sandbox.globals["range"]}
    parts, length, tracer = [], 0, sys.gettrace()
    try:
        template, variables = sandbox.from_string(source), _variables(fabric, node)
        sys.settrace(_step_counter())
        for part in template.generate(variables):
            parts.append(part)
            if (length := length + len(part)) > MAX_CHARACTERS:
                raise ValueError(f"the result is longer than {MAX_CHARACTERS:,} characters")
    except TemplateSyntaxError as error:
        raise TemplateError(error.lineno, str(error.message)) from None
    except Exception as error:  # an expression can raise anything
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"
        ]
        raise TemplateError((frames and frames[-1].lineno) or 1, str(error) or type(error).__name__) from None
    finally:
        sys.settrace(tracer)
    return "".join(parts)
