"""Link speeds as cut sheets and InfiniBand tools write them."""

import re

from railbed.spec.units import parse_rate_bps

_LANE_GBPS = {
    "SDR": 2.5,
    "DDR": 5,
    "QDR": 10,
    "FDR10": 10,
    "FDR": 14,
    "EDR": 25,
    "HDR": 50,
    "NDR": 100,
    "XDR": 200,
}
_INFINIBAND = re.compile(rf"(?:(\d{{1,2}}) ?X ?)?({'|'.join(_LANE_GBPS)})(?: ?(\d{{3}}))?")


def infiniband_bps(text: str) -> int | None:
    """`4xNDR`, `NDR` and `NDR400` are the same."""
    if not (found := _INFINIBAND.fullmatch(text.upper())):
        return None
    return int(1e9 * (int(found[3] or 0) or int(found[1] or 4) * _LANE_GBPS[found[2]]))


def speed_bps(text: str, heading: str = "") -> int | None:
    """A bare number takes the heading's unit, or else the one unit in which it is a fabric's speed."""
    text = re.sub(r"base-?\w*$", "", text.strip(), flags=re.IGNORECASE)
    if text.lower() in ("", "-", "\u2014", "n/a", "na", "auto", "unknown"):
        return None
    if re.fullmatch(r"\d{1,3}([,. ']\d{3})+", text):
        text = re.sub(r"\D", "", text)
    if bare := re.fullmatch(r"(\d{1,15})(?:[.,]0{1,2})?", text):
        stated = re.search(r"(?<![a-z])([kmg])(?:b|bps|bits?|be)?(?![a-z])", heading.lower())
        likely = next(
            (unit for unit, most in (("g", 3200), ("m", 4e6), ("k", 4e9)) if int(bare[1]) <= most), ""
        )
        text = f"{bare[1]}{stated[1] if stated else likely}bps"
    return infiniband_bps(text) or parse_rate_bps(text.lower() if re.fullmatch(r"\d+ ?GB", text) else text)
