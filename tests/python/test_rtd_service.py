# SPDX-License-Identifier: MIT
"""neuron-rtd's configuration, its start and end, and its units."""

import json
import re
import socket
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest

import daemon as d
from daemon import ADDRESS, RTD, assert_refused, assert_works, serving
from support import PREFIX, VNEURON, eventually, run
from tools import Tenant

pytestmark = pytest.mark.usefixtures("folder")

INSTANCE = """{
  "name": "nrtd0",
  "server_port": "unix:rtd.sock",
  "devices": [2, 1]
}
"""


def complaint(*options, status=1, **env):
    result = run(RTD, *options, check=False, env=env, timeout=60)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert re.fullmatch(r"neuron-rtd: [^\n]+\n", result.stderr), result.stderr
    assert not Path("rtd.sock").is_socket() or "another daemon" in result.stderr
    return result.stderr.removeprefix("neuron-rtd: ")


def held():
    processes = json.loads(run(VNEURON, "status", "--json").stdout)["processes"]
    return [(process["tag"], process["device"]) for process in processes]


def test_four_daemons_serve_at_once_and_one_dies_alone(vneff):
    with ExitStack() as stack:
        clients = []
        for i in range(4):
            config = {"name": f"nrtd{i}", "server_port": f"unix:sock{i}", "devices": [i]}
            Path(f"nrtd{i}.json").write_text(json.dumps(config))
            clients.append(stack.enter_context(serving("-i", f"nrtd{i}")))
        assert held() == [(f"nrtd{i}", i) for i in range(4)]
        models = [client.load(vneff) for client in clients]
        cookies = [d.post(*pair).cookie for pair in zip(clients, models, strict=True)]

        clients[1].daemon.kill()
        clients[1].daemon.wait()
        for i in (0, 2, 3):
            assert d.outputs(clients[i].call("infer_wait", cookie=cookies[i]))["double"] == d.DOUBLE
            assert_works(clients[i], models[i])
            assert clients[i].must("list_egs").eg_info[0].mla_start_index == i
        assert Path("sock1").is_socket()
        with serving("-i", "nrtd1") as successor:
            assert_works(successor, successor.load(vneff))


@pytest.mark.parametrize("prefix", ["", "\ufeff"], ids=["plain", "bom"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_an_instances_file_as_people_save_it(prefix, newline):
    Path("a.json").write_bytes((prefix + INSTANCE.replace("\n", newline)).encode())
    with serving("-i", "a") as client:
        assert client.must("list_egs").nc_count == 8
        assert held() == [("nrtd0", 1), ("nrtd0", 2)]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("[2, 1]", "[3, 1]", "4: devices: they must be contiguous, and 2 is missing"),
        ("[2, 1]", "[1, 1]", "4: devices: device 1 is there twice"),
        ("[2, 1]", '[1, "2"]', "4: devices: item 2: it takes a whole number"),
        ("[2, 1]", "[]", "4: devices: it takes an array of device numbers"),
        ("[2, 1]", "1", "4: devices: it takes an array of device numbers"),
        ("[2, 1]", "[3, 4]", "4: devices: this process sees no device 4 on this inf1.6xlarge"),
        ('"devices"', '"device"', "4: device: there is no such key"),
        ('"unix:rtd.sock"', "50051", "3: server_port: it takes a string"),
        ("unix:rtd.sock", "/run/sock", "3: server_port: '/run/sock' is neither unix:PATH nor"),
        ("rtd.sock", "x" * 200, "3: server_port: a socket's path has 1 to 107 bytes"),
        ('"nrtd0",', '"nrtd0"', "3: this is not JSON"),
        (INSTANCE, "[]", "1: the file must hold one object"),
    ],
)
def test_a_wrong_file_gives_line_key_and_cause(old, new, says, tmp_path):
    Path("a.json").write_bytes(b"\xef\xbb\xbf" + INSTANCE.replace(old, new).encode())
    assert complaint("-i", "a").startswith(f"{tmp_path}/a.json:{says}")


def test_one_true_is_not_taken_for_another():
    Path("neuron-rtd.config").write_text('{"drop_all_capabilities": true,\n"infer_timeout": true}')
    assert "neuron-rtd.config:2: infer_timeout: " in complaint("-g", ADDRESS)


def test_a_missing_instance_says_where_it_was_sought(tmp_path):
    assert f"no absent.json in {tmp_path} or /opt/aws/neuron/bin" in complaint("-i", "absent")


def test_the_shared_configuration_sets_defaults_and_tolerates_unknown_keys(vneff):
    settings = {"init_config": {"infer_queue_size": 1, "colour": 3}, "model_cache_count": 4}
    Path("neuron-rtd.config").write_text(json.dumps(settings | {"infer_timeout": 1}))
    with serving("-g", ADDRESS) as client:
        assert re.search(r"neuron-rtd.config:1: colour: .* ignored\n", client.daemon.log)
        patient = client.load(vneff, model_params={"timeout": {"data": 600}})
        d.slow_down()
        assert [d.post(client, patient).status.code for _ in range(2)] == [d.OK, d.QUEUE_FULL]

        model = client.load(vneff)
        d.slow_down(core=1)
        cookie = d.post(client, model).cookie
        assert_refused(client.call("infer_wait", cookie=cookie), d.TIMEOUT, "after 1 s")
        run(VNEURON, "reset", "--core", 0)


def test_devices_by_address():
    with serving("-g", ADDRESS, "-t", "0000:00:1F.0", "-t", "0000:00:1e.0"):
        assert [device for _, device in held()] == [2, 3]
    assert "contiguous" in complaint("-g", ADDRESS, "-t", "0000:00:1c.0", "-t", "0000:00:1e.0")


def test_a_busy_device_names_its_holder():
    Path("a.json").write_text(INSTANCE)
    Path("lookup.vneff").write_bytes(d.lookup_vneff())
    with Tenant(9, model="lookup.vneff") as tenant:
        assert re.search(f"a.json:4: devices: .*PID {tenant.pid} .* core 9", complaint("-i", "a"))


def test_it_resets_its_cores_at_start(vneff):
    Path("model.vneff").write_bytes(vneff)
    run(VNEURON, "fault", "add", "dma-abort", "--core", 3)
    assert run(VNEURON, "bench", "model.vneff", "--core", 3, check=False).returncode == 1
    with serving("-g", ADDRESS):
        assert json.loads(run(VNEURON, "status", "--json").stdout)["devices"][0]["health"] == "ok"


def test_a_short_pool_follows_the_setting(monkeypatch):
    Path("c").write_text('{"init_config": {"num_hugepages_per_device": 100001}}')
    says = r"400004 are needed and \d+ available; run 'sudo sysctl vm.nr_hugepages=4\d{5}'"
    assert re.search(says, complaint("-c", "c", "-g", ADDRESS, VNEURON_HUGEPAGES="require"))
    monkeypatch.setenv("VNEURON_HUGEPAGES", "auto")
    with serving("-c", "c", "-g", ADDRESS) as client:
        assert re.search(says, client.daemon.log)


def test_it_replaces_no_live_socket_and_no_other_file(client):
    assert "another daemon serves rtd.sock" in complaint("-g", ADDRESS)
    assert client.must("list_egs").mla_count == 4
    Path("file").write_text("kept")
    result = run(RTD, "-g", "unix:file", check=False)
    assert ("is no socket" in result.stderr, Path("file").read_text()) == (True, "kept")


def test_sigterm_lets_the_work_under_way_finish(vneff, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(b"\0" + bytes(Path.cwd())[-90:])
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + str(Path.cwd())[-90:])
        with serving("-g", ADDRESS) as client:
            assert systemd.recv(99) == b"READY=1"
            model = client.load(vneff, model_params=d.with_limits())
            d.slow_down(milliseconds=500)
            cookies = [d.post(client, model).cookie for _ in range(2)]
            client.daemon.terminate()
            assert systemd.recv(99) == b"STOPPING=1"
            with pytest.raises(grpc.RpcError) as error:
                d.post(client, model)
            assert error.value.code() == grpc.StatusCode.UNAVAILABLE
            assert not Path("rtd.sock").exists()
            for cookie in cookies:
                assert d.outputs(client.call("infer_wait", cookie=cookie))["double"] == d.DOUBLE
            assert client.daemon.wait(60) == 0


def test_a_second_signal_ends_even_a_stuck_inference(client, vneff):
    model = client.load(vneff, model_params=d.with_limits())
    d.slow_down(milliseconds=500_000)
    d.post(client, model)
    client.daemon.terminate()
    eventually(lambda: not Path("rtd.sock").exists())
    client.daemon.terminate()
    assert client.daemon.wait(20) == 0


def test_a_daemon_that_cannot_serve_never_says_ready(client):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as systemd:
        systemd.bind(b"\0" + bytes(Path.cwd())[-90:])
        result = run(
            RTD, "-g", "0", env={"NOTIFY_SOCKET": "@" + str(Path.cwd())[-90:]}, check=False
        )
        assert "cannot claim 16 cores" in result.stderr
        with pytest.raises(BlockingIOError):
            systemd.recv(99)


@pytest.mark.system
@pytest.mark.parametrize("unit", ["neuron-rtd.service", "neuron-rtd@nrtd0.service"])
def test_systemd_accepts_the_unit(unit):
    env = {"SYSTEMD_UNIT_PATH": f"{PREFIX}/lib/systemd/system:"}
    assert (
        unit.split(".")[0] not in run("systemd-analyze", "verify", "--man=no", unit, env=env).stderr
    )
    run("systemd-analyze", "security", "--offline=true", "--threshold=40", unit, env=env)
