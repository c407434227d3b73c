"""What several test files use."""

import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
RAILBED = [sys.executable, "-m", "railbed"]
TINY = {"name": "tiny", "servers": 4, "rails": 2, "servers_per_unit": 2, "spines": 2}


def cli(*words, expect=0, **keywords):
    done = subprocess.run([*RAILBED, *map(str, words)], capture_output=True, text=True, **keywords)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def cli_json(command, *words, **keywords):
    return json.loads(cli(command, "--json", *words, **keywords).stdout)


def must(lab, node, script):
    done = lab.exec(node, ["sh", "-ec", script])
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.05)
    return outcome
