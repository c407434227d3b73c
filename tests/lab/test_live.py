"""Looking into a standing lab: metrics, the live view and traces."""

import json
import os
import re
import shutil
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support import RAILBED, ROOT, TINY, cli, cli_json, eventually, must

import railbed


@pytest.fixture(scope="module")
def lab():
    with railbed.lab(TINY) as lab:
        yield lab


@pytest.fixture(scope="module")
def seen(lab):
    """What a scrape, `watch` and the record show of an incast while a spine is down."""
    command = [*RAILBED, "metrics", "--lab", lab.name, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, ThreadPoolExecutor() as pool:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            incast = railbed.job(collective="incast", size="4MiB", iterations=2, pxn=False)
            run = pool.submit(lab.run, incast, [railbed.switch_down("spine1")], dilation=100_000)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def scrape():
                text = direct.open(url).read().decode()
                return re.search(r"^railbed_workload_cnps_total.* [1-9]", text, re.MULTILINE) and text

            return eventually(scrape, 60), cli_json("watch", "--lab", lab.name), run.result()
        finally:
            server.terminate()


def promtool(*words, stdin=""):
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this test needs promtool")
    return subprocess.run(["promtool", *words], input=stdin, capture_output=True, text=True)


def test_promtool_accepts_the_metrics_and_refuses_a_misnamed_counter(seen):
    assert promtool("check", "metrics", stdin=seen[0]).returncode == 0
    assert promtool("check", "metrics", stdin=seen[0].replace("cnps_total", "cnps")).returncode != 0


def test_the_dashboard_asks_valid_questions_about_metrics_that_are_served(seen, tmp_path):
    panels = json.loads((ROOT / "docs/grafana/railbed.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
    ]
    assert set(re.findall(r"railbed_\w+", " ".join(queries))) <= set(
        re.findall(r"^railbed_\w+", seen[0], re.MULTILINE)
    )
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    assert promtool("check", "rules", tmp_path / "rules.yml").returncode == 0


def test_the_metrics_and_the_live_view_show_the_fault_and_the_congestion(seen):
    text, view, _ = seen
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    down = {
        (s.name, s.labels["peer"])
        for s in samples
        if s.name.endswith("_up") and not s.value and s.labels["role"] == "leaf"
    }
    assert down == {("railbed_port_up", "spine1"), ("railbed_bgp_session_up", "spine1")}
    assert (view["faults"], view["sessions"], len(view["sessions_down"])) == (["switch-down spine1"], 8, 4)
    assert view["rails"][0]["ecn_marks"] > 0
    assert 0 < view["rails"][0]["utilisation"] < 1


def test_the_telemetry_of_a_congested_run_adds_up_to_its_counters(seen):
    record = seen[2]
    series = railbed.telemetry(record)["series"]
    job, links = series[0], [each for each in series if each["scope"] == "link"]
    assert sum(job["cnps"]) == sum(flow.queue_pair.cnps for flow in record.flows if flow.queue_pair) > 0
    assert sum(sum(each["ecn_marks"]) for each in links) == sum(port.ecn_marks for port in record.ports) > 0
    paused_s = sum(port.paused_fabric_s for port in record.ports)
    assert sum(sum(each["paused_fabric_s"]) for each in links) == pytest.approx(paused_s, rel=0.01)
    assert max(job["queue_bytes"]) >= max(port.peak_queue_bytes for port in record.ports) > 0
    assert max(filter(None, job["cross_rail_share"])) > 0.3


def test_a_trace_shows_every_path_and_where_packets_end(lab):
    def trace(flows):
        paths = lab.trace("server0:1", "server3:1", flows=flows)
        return {(" ".join(hop.node for hop in path.hops), path.outcome) for path in paths}

    assert trace(64) == {(f"server0 leaf-u0-r1 spine{n} leaf-u1-r1 server3", "arrived") for n in (0, 1)}
    back = lab.fabric.ports_between("spine0", "leaf-u0-r1")[0].far.address
    must(lab, "spine0", f"ip route add 10.1.0.7/32 via {back}")
    must(lab, "spine1", "ip route add blackhole 10.1.0.7/32")
    assert {outcome for _, outcome in trace(64)} == {"looped back to leaf-u0-r1", "dropped inside spine1"}
    lab.fail(railbed.fault("swap-cables", ["server0:0", "server0:1"]))
    shown = cli("trace", "server0:1", "server3:1", "--lab", lab.name, expect=1).stdout
    assert shown.startswith("8 of 8 flows dropped inside leaf-u0-r0\n")
