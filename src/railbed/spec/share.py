"""A part of a whole, as people type it."""

from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from railbed.spec.section import shown


def _parse_share(value: object) -> float:
    text = str(value).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"cannot read {shown(value)}; write it like 5% or 0.05") from None
    if not 0 <= share <= 1:
        raise ValueError(f"{shown(value)} is outside 0% to 100%; write it like 5% or 0.05")
    return share


Share = Annotated[
    float,
    BeforeValidator(_parse_share),
    WithJsonSchema({"type": ["string", "number"], "pattern": r"^[0-9.]", "examples": ["5%", 0.05]}),
]
