"""A record as DIR/record.json."""

import gc
import itertools
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from railbed.errors import InputError
from railbed.files import write_files
from railbed.record.record import RECORD_VERSION, Record
from railbed.spec.yaml_reader import Located, Origin

FILE_NAME = "record.json"
MAX_FILE_BYTES = 1 << 30
_MAX_FIGURE = 10**30
_PORT = re.compile(r"eth[0-9]{1,6}")


def save_record(record: Record, folder: str | Path) -> Path:
    path = Path(folder) / FILE_NAME
    write_files({path: TypeAdapter(Record).dump_json(record) + b"\n"})
    return path


def require_writable(folder: str | Path) -> None:
    """Better to hear of it before the run than after."""
    try:
        path = Path(folder).absolute()
        with tempfile.TemporaryFile(dir=next(filter(Path.exists, (path, *path.parents)))) as probe:
            probe.write(b"\n")  # a full disk still takes an empty file
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def load_record(where: str | Path) -> Record:
    """From a run's folder, or from the file in it."""
    collecting = gc.isenabled()
    gc.disable()  # it would walk a million new objects again and again
    try:
        return _load(where)
    finally:
        if collecting:
            gc.enable()


def _load(where: str | Path) -> Record:
    path = Path(where) / FILE_NAME if Path(where).is_dir() else Path(where)
    try:
        if path.is_char_device() or path.is_block_device():
            raise InputError(f"{path}: not the record of a run")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is larger than the limit of 1 GiB")
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; name the folder that a run wrote") from None
    try:
        record = TypeAdapter(Record).validate_json(text)
    except (ValidationError, InputError):
        record = None
    if not record or record.version != RECORD_VERSION:
        record = _read_slowly(path, text)
    for problem in itertools.chain(_senseless_figures(record), _dangling_references(record)):
        raise InputError(f"{path}: damaged: {problem}")
    origin = Origin(path, 1)  # the limits are read when the record is judged, and errors then name the file
    record.expect.update({name: Located(origin, limits) for name, limits in record.expect.items()})
    return record


def _read_slowly(path: Path, text: bytes) -> Record:
    """This takes any encoding, and says what is wrong."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InputError(f"{path}:{line}: not a record, or one that was cut off: {error}") from None
    if not isinstance(document, dict) or not {"version", "flows"} <= document.keys():
        raise InputError(f"{path}: not the record of a run")
    if document["version"] != RECORD_VERSION:
        raise InputError(f"{path}: this Railbed reads version {RECORD_VERSION}, not {document['version']}")
    try:
        return TypeAdapter(Record).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except InputError as error:
        raise InputError(f"{path}: damaged: {error}") from None


def _senseless_figures(record: Record) -> Iterator[str]:
    """Those that the checks could not calculate with."""
    iterations = [each for job in record.jobs for each in (*job.iterations, *job.alone)]
    parts = (record.fidelity, record.timing, *record.phases, *record.faults, *record.jobs, *record.ports)
    for part in (*parts, *iterations):
        for key, value in vars(part).items():
            if value and type(value) in (int, float) and not 1e-100 < abs(value) < _MAX_FIGURE:
                yield f"{key} is out of range"
    if any(job.dilation <= 0 for job in record.jobs):
        yield "a job has no dilation"
    if record.faults and record.faults[0].repeat:
        yield "the first fault repeats one before it"
    if record.faults and not all(each.wall_s or each.disturbed for each in iterations):
        yield "an iteration took no time"


def _dangling_references(record: Record) -> Iterator[str]:
    fabric = record.fabric
    if fabric.spec.gpus > len(fabric.links):
        yield "a server lacks a NIC"
    ports, phases, gpus = range(len(fabric.ports)), range(len(record.phases)), set(fabric.nics)
    if any(
        port.near.node not in fabric.by_name or not _PORT.fullmatch(port.near.port) for port in fabric.ports
    ):
        yield "a link ends at no node or port"
    if any(len(fabric.ports_of.get(gpu.node, ())) != len(fabric.networks) for gpu in gpus):
        yield "a server lacks a NIC"
    if [counts.port for counts in record.ports] != list(ports):
        yield "the ports' counters do not match the links"
    for impact in (fault.impact for fault in record.faults):
        named = impact.crashed | impact.off | impact.drained | impact.reconfigured
        known = named <= fabric.by_name.keys() and gpus.issuperset(gpu for gpu, _ in impact.stragglers)
        if not known or any(2 * link not in ports for link in impact.links(fabric)):
            yield "a fault names a port that does not exist"
    if any(hop.port not in ports for hop in record.missing_next_hops + record.route_gaps):
        yield "a next hop names a port that does not exist"
    if record.telemetry and not record.telemetry.fits(len(ports)):
        yield "the telemetry's series do not match its samples"
    for flow, _ in record.distinct_flows:
        known = {flow.source, flow.target} <= gpus and all(tally.phase in phases for tally in flow.tallies)
        if not known or not all(seen.port in ports and seen.phase in phases for seen in flow.sightings):
            yield f"the flow {flow} names a GPU, port or phase that does not exist"
        if any(seen.packets + seen.bytes > _MAX_FIGURE for seen in flow.sightings):
            yield f"a count of the flow {flow} is out of range"
