import gzip

import pytest
from support import ROOT

import railbed


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The folder of a real run in format version 1: a link down at 0.5 s, and a leaf at 6 s, each for 1 s."""
    folder = tmp_path_factory.mktemp("stored")
    (folder / "record.json").write_bytes(
        gzip.decompress((ROOT / "tests/data/record-v1.json.gz").read_bytes())
    )
    return folder


@pytest.fixture(scope="session")
def record(stored):
    return railbed.load_record(stored)
