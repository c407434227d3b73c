import os
import shutil

import pytest
from support import TINY, cli_json, eventually, must

import railbed

FORMATS = ("plain", "json", "json0", "keyvalue")
# A node has its own /etc/group, and lldpd insists on its group.
START_LLDPD = "echo _lldpd:x:0: >>/etc/group; lldpd </dev/null >/dev/null 2>&1"


@pytest.mark.skipif(os.geteuid() != 0, reason="lldpd changes its user, which a lab without root cannot")
def test_lldpd_shows_a_swap_and_the_twin_of_that_cabling_fails(tmp_path):
    assert shutil.which("lldpd"), "install lldpd, as ./run test does"
    spec, seen = tmp_path / "tiny.yaml", tmp_path / "seen"
    spec.write_text("".join(f"{key}: {value}\n" for key, value in TINY.items()))
    seen.mkdir()
    with railbed.lab(spec) as lab:
        lab.fail(railbed.fault("swap-cables", ["server1:0", "server1:1"]))
        nodes = [node.name for node in lab.fabric.nodes]
        for node in nodes:
            must(lab, node, START_LLDPD)

        def all_heard():
            tables = [lab.exec(node, ["sh", "-c", "lldpcli update; lldpctl"]).stdout for node in nodes]
            return sum(table.count("PortDescr") for table in tables) == len(lab.fabric.ports)

        eventually(all_heard)
        for index, node in enumerate(nodes):
            (seen / f"{node}.txt").write_text(must(lab, node, f"lldpctl -f {FORMATS[index % 4]}"))

    audit = cli_json("audit", spec, seen, expect=1)
    assert [finding["fix"] for finding in audit["findings"]] == [
        "swap the cables at leaf-u0-r0 eth2 and leaf-u0-r1 eth2"
    ]
    assert (audit["notes"], audit["counts"]["confirmed_links"]) == ([], 14)

    twin = tmp_path / "twin.yaml"
    traffic = "{size: 64KiB, transport: {ib_timeout: 16, ib_retry_cnt: 1}}"  # the job gives up soon
    twin.write_text(f"topology: tiny.yaml\ncabling: seen\ntraffic: {traffic}\nexpect: [rail-locality]\n")
    run = cli_json("run", twin, "--out", tmp_path / "run", expect=1)
    [locality] = [check for check in run["checks"] if check["name"] == "rail-locality"]
    assert locality["verdict"] == "fail"
    assert "server1" in locality["reason"]
