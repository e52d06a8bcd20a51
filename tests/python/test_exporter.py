# SPDX-License-Identifier: MIT
"""neuron-monitor --prometheus, against Debian's Prometheus."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support import DEMO_MODEL, PLAIN, PREFIX, SANITIZED_VNEURON, eventually, run, run_shell_library
from tools import (
    HOSTILE,
    HOSTILE_AS_TEXT,
    MONITOR,
    TENANT,
    Tenant,
    everything_each,
    get,
    monitoring,
    port_of,
    samples,
)

pytestmark = pytest.mark.usefixtures("fleet")

CORE_MEMORY = "constants model_code model_shared_scratchpad runtime_memory tensors"
AWS_NAMES = {
    *(f"neuroncore_memory_usage_{use}" for use in CORE_MEMORY.split()),
    *(f"system_{what}_{part}_bytes" for what in ("memory", "swap") for part in ("total", "used")),
    *("neuroncore_utilization_ratio", "hardware_ecc_events_total"),
    *("neuron_runtime_memory_used_bytes", "neuron_runtime_vcpu_usage_ratio"),
    *("execution_status_total", "execution_errors_total", "execution_latency_seconds"),
    *("system_vcpu_count", "system_vcpu_usage_ratio", "instance_info", "neuron_hardware_info"),
}


@pytest.fixture(scope="session")
def debian_bin():
    return Path(run_shell_library("unpacked prometheus"), "usr/bin")


@contextmanager
def exporting(period, **options):
    with monitoring(everything_each(period), "--prometheus", "0", **options) as exporter:
        exporter.port = port_of(exporter)
        yield exporter


@contextmanager
def prometheus(debian_bin, target_port):
    """A function that queries a server whose only target is that port on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    job = {"job_name": "neuron", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    Path("prometheus.yml").write_text(json.dumps(config))
    command = [debian_bin / "prometheus", "--config.file=prometheus.yml"]
    command += ["--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]

    def query(expression):
        answer = json.loads(get(port, "/api/v1/query?" + urlencode({"query": expression})))
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"ready to receive web requests" in line for line in server.stderr)
            yield query
        finally:
            server.kill()


def dashboard_queries():
    dashboard = json.loads((PREFIX / "share/vneuron/grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert queries
    return [re.sub(r"\$\w+", ".*", q.replace("$__rate_interval", "1m")) for q in queries]


@pytest.mark.system
def test_prometheus_scrapes_it_and_every_panel_has_data(debian_bin):
    with (
        Tenant(3, tag=HOSTILE) as tenant,
        exporting("100ms") as exporter,
        prometheus(debian_bin, exporter.port) as query,
    ):
        tenant.infer(-1)
        for expression in dashboard_queries():
            eventually(lambda: query(expression))  # noqa: B023
        total = tenant.infer(0)[0]
        (series,) = eventually(
            lambda: query(f'execution_status_total{{status_type="completed"}} == {total}')
        )
        # On a busy machine a scrape may time out. None may fail for another reason.
        assert (
            query("count_over_time((scrape_duration_seconds < 0.15 and up == 0)[1h:100ms])") == []
        )
    assert series["metric"]["runtime_tag"] == HOSTILE_AS_TEXT
    assert series["metric"]["instance_type"] == "inf1.6xlarge"


@pytest.mark.system
def test_promtool_faults_only_a_name_that_aws_chose(debian_bin):
    with Tenant(0, tag=HOSTILE) as tenant:
        tenant.infer(1)
        with exporting("1h") as exporter:
            metrics = get(exporter.port)
    assert set(re.findall(r"^(\w+)\{", metrics, re.MULTILINE)) == AWS_NAMES
    result = run(debian_bin / "promtool", "check", "metrics", input=metrics, check=False)
    assert re.fullmatch(r'system_vcpu_count [^\n]* "_count" suffix\n', result.stderr)


def test_processes_with_one_tag_share_its_series():
    with Tenant(0, tag="web") as first, Tenant(1, tag="web") as second:
        first.infer(2)
        second.infer(3)
        with exporting("1h") as exporter:
            metrics = get(exporter.port)
    assert samples(metrics, "execution_status_total", status_type="completed") == [5]
    assert len(samples(metrics, "neuroncore_utilization_ratio", runtime_tag="web")) == 2


@pytest.mark.full
def test_10000_clients_leave_memory_and_series_as_they_were(monkeypatch):
    def series():
        return [line.rpartition(" ")[0] for line in get(exporter.port).splitlines()]

    def footprint():
        status = Path(f"/proc/{exporter.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s+(\d+)", status)[1])

    def churn(count):
        with subprocess.Popen([TENANT, "--churn", str(count), "small.vneff"]) as clients:
            while clients.poll() is None:
                tags = set(re.findall(r'runtime_tag="(\d+)"', get(exporter.port)))
                assert len(tags) <= 1
                seen.update(tags)
                time.sleep(0.005)
        assert clients.returncode == 0
        eventually(lambda: series() == idle)

    run(SANITIZED_VNEURON, "compile", DEMO_MODEL, "-o", "small.vneff", "--dim", "batch=1")
    monkeypatch.setenv("VNEURON_THREADS", "1")
    # Not the sanitized one, which keeps freed memory aside.
    with exporting("2ms", tool=PLAIN / "userspace/tools/neuron-monitor") as exporter:
        idle, seen = series(), set()
        churn(1000)
        warm = footprint()
        churn(9000)
        assert footprint() <= warm + 256
    # Each has some thirty series, so that these would have been far more than the margin.
    assert len(seen) > 100


def test_a_client_that_stalls_holds_up_no_other():
    with (
        exporting("1h") as exporter,
        socket.create_connection(("127.0.0.1", exporter.port)) as slow,
    ):
        slow.sendall(b"GET /met")
        assert samples(get(exporter.port), "instance_info") == [1]


@pytest.mark.parametrize("address", [":8000", "65536", "127.0.0.1:", "port"])
def test_a_malformed_address_is_refused(address):
    result = run(MONITOR, "--prometheus", address, check=False, timeout=60)
    assert result.returncode == 2
    assert f"'{address}' is not [HOST:]PORT, as in 8000 or 0.0.0.0:8000" in result.stderr


def test_a_port_in_use_is_refused():
    with exporting("1h") as exporter:
        result = run(MONITOR, "--prometheus", f"127.0.0.1:{exporter.port}", check=False, timeout=60)
    assert result.returncode == 1
    assert "Address already in use; choose another port" in result.stderr
