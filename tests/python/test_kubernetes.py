# SPDX-License-Identifier: MIT
"""The chart, on a real kubelet. The tests of a cluster share it, and each leaves no pod behind."""

import json
import random
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from clusters import Cluster
from kubelet import CORES, DEVICES
from pages import blocks
from profiles import PROFILES, TORUS
from soak import assert_flat
from support import CACHE, PLAIN, PREFIX, TOP, VERSION, VM, eventually, run, run_shell_library

CHART = TOP / "system/kubernetes"
SYSTEM = ("--namespace", "kube-system")
PLUGIN = (*SYSTEM, "daemonset/neuron-device-plugin")
SYSCTLS = [
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "net/ipv4/ip_forward",
]
# It ends at once when it is told to.
HOLD = "trap exit TERM; vneuron bench /demo/one.vneff --runs 10000000 & wait $!"


def test_the_chart_knows_this_release_and_every_profile():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["version"] == VERSION
    assert yaml.safe_load((CHART / "values.yaml").read_text())["profiles"] == list(PROFILES)


@pytest.fixture(scope="module")
def helm():
    run_shell_library("need_kubernetes")
    return lambda *words, **options: run(CACHE / "kubernetes/bin/helm", *words, **options)


@pytest.mark.full
@pytest.mark.parametrize("backend", ["embedded", "kernel"])
def test_the_chart_passes_lint_and_has_no_more_privilege_than_it_needs(helm, backend):
    helm("lint", "--strict", CHART, f"--set=backend={backend}")
    parts = list(yaml.safe_load_all(helm("template", CHART, f"--set=backend={backend}").stdout))
    assert {part["kind"] for part in parts} == {"DaemonSet"}
    assert len(parts) == 1 + (len(PROFILES) if backend == "embedded" else 1)
    for pod in (part["spec"]["template"]["spec"] for part in parts):
        assert not pod["automountServiceAccountToken"]
        rights = pod["containers"][0]["securityContext"]
        assert rights.get("privileged", False) == (backend == "kernel")


@pytest.mark.full
@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ("backend=gpu", "set it to embedded or kernel"),
        ("profile=inf9", "set it to one of inf1.xlarge"),
        ("scheduler.enabled=true", "set scheduler.image"),
    ],
)
def test_the_chart_refuses_a_wrong_value(helm, setting, remedy):
    assert remedy in helm("template", CHART, f"--set={setting}", check=False).stderr


def host_settings():
    groups = run("find", "/sys/fs/cgroup", "-name", "vneuron.*", "-o", "-name", "k8s.io").stdout
    return [Path("/proc/sys", name).read_text() for name in SYSCTLS], groups


class Kubernetes(Cluster):
    demo = None

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def spec(self, resource, count, script, image="base", **more):
        """By default the image has nothing of ours, and its user no rights."""
        container = {
            "name": "main",
            "image": image,
            "imagePullPolicy": "Never",
            "command": ["sh", "-ec", script],
            "resources": {"limits": {resource: count}},
            "securityContext": {"runAsUser": 1234, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "demo", "mountPath": "/demo", "readOnly": True}],
        }
        volumes = [{"name": "demo", "hostPath": {"path": str(self.demo)}}]
        return {
            "containers": [container],
            "volumes": volumes,
            "terminationGracePeriodSeconds": 2,
            **more,
        }

    def start(self, *arguments, names, **more):
        spec = self.spec(*arguments, restartPolicy="Never", **more)
        pods = [
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": n}, "spec": spec}
            for n in names.split()
        ]
        self.kubectl("create", "-f-", input="\n".join(map(json.dumps, pods)))

    def pods(self):
        listed = json.loads(self.kubectl("get", "pods", "-ojson"))["items"]
        return {pod["metadata"]["name"]: pod["status"] for pod in listed}

    def await_phase(self, name, *phases):
        eventually(lambda: self.pods()[name]["phase"] in phases, 120)

    def output(self, *arguments, **more):
        self.start(*arguments, names="once", **more)
        self.await_phase("once", "Succeeded", "Failed")
        status, log = self.pods()["once"], self.kubectl("logs", "once", check=False)
        assert status["phase"] == "Succeeded", (status, log)
        self.kubectl("delete", "pod", "once")
        return log

    def await_allocatable(self, devices, cores):
        def found():
            counts = json.loads(self.kubectl("get", "node/node1", "-ojson"))["status"][
                "allocatable"
            ]
            return counts.get(DEVICES), counts.get(CORES)

        eventually(lambda: found() == (str(devices), str(cores)), 120)

    def holders(self):
        """The device of each pod that holds a core, as the node's own neuron-ls has it."""
        devices = json.loads(self.run("neuron-ls", "-j"))
        return {p.get("pod"): d["neuron_device"] for d in devices for p in d["neuron_processes"]}

    def become(self, profile):
        chip, _, links = PROFILES[profile]
        self.kubectl(
            "label", "--overwrite", "node/node1", f"node.kubernetes.io/instance-type={profile}"
        )
        self.await_allocatable(len(links), len(links) * chip.cores)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory, demo_data):
    before = host_settings()
    cluster = Kubernetes(tmp_path_factory.mktemp("kubernetes") / "a cluster's $folder")
    cluster.demo = shutil.copytree(demo_data, cluster.folder.with_name("demo"))
    shutil.copy(PLAIN / "userspace/examples/classify", cluster.demo)
    cluster.up("kubernetes", 1, "trn1.32xlarge")
    yield cluster
    assert host_settings()[0] == before[0]
    cluster("down")
    assert host_settings() == before


@pytest.fixture
def k8s(shared_cluster):
    shared_cluster.become("trn1.32xlarge")
    yield shared_cluster
    shared_cluster.kubectl("delete", "deployments,pods", "--all")
    shared_cluster.run("vneuron", "reset", "--all")


@pytest.mark.full
def test_a_pod_with_one_core_and_no_rights_classifies_the_images(k8s, demo_data):
    script = "id -u; ls /dev/neuron*; cd /demo; ./classify one.vneff images labels"
    log = k8s.output(CORES, 1, script, schedulerName="my-scheduler")
    assert log.startswith("1234\n/dev/neuron0\n") and (demo_data / "score").read_text() in log


@pytest.mark.full
def test_two_pods_share_a_device_a_third_waits_and_prometheus_shows_each(k8s):
    k8s.become("inf2.xlarge")
    k8s.start(CORES, 1, HOLD, names="one two")
    eventually(lambda: k8s.holders() == {"one": 0, "two": 0})
    k8s.await_allocatable(0, 2)
    k8s.start(CORES, 1, HOLD, names="third")
    k8s.start(DEVICES, 1, HOLD, names="whole")
    for name, resource in (("third", CORES), ("whole", DEVICES)):
        eventually(lambda n=name, r=resource: f"Insufficient {r}" in json.dumps(k8s.pods()[n]))
        assert k8s.pods()[name]["phase"] == "Pending"

    assert "default/two" in k8s.kubectl("exec", "one", "--", "neuron-ls")
    steal = "NEURON_RT_VISIBLE_CORES=0,1 vneuron bench /demo/one.vneff 2>&1 || true"
    assert "of pod default/two" in k8s.kubectl("exec", "one", "--", "sh", "-c", steal)

    tools = Path(run_shell_library("unpacked prometheus"), "usr/bin")
    (config,) = blocks("kubernetes.md", "yaml", "Metrics")
    monitor = k8s.kubectl(
        "get", "pods", *SYSTEM, "-lapp=neuron-monitor", "-ojsonpath={.items[0].status.podIP}"
    )
    job = yaml.safe_load(config)["scrape_configs"][0]
    # Debian's Prometheus is built without discovery through Kubernetes.
    job = {key: job[key] for key in ("job_name", "honor_labels")} | {
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"{monitor}:8000"]}],
    }
    (k8s.demo / "prometheus.json").write_text(json.dumps({"scrape_configs": [job]}))
    script = """
        PATH=$0:$PATH
        prometheus --config.file="$1" --storage.tsdb.path=/var/lib/samples \\
            --web.listen-address=127.0.0.1:9090 2>/dev/null &
        ask() { promtool query instant http://127.0.0.1:9090 "$1"; }
        until [ "$(ask "$2" 2>/dev/null | grep -c .)" = 2 ]; do sleep 1; done
        ask "$2"; kill $!
    """
    (query,) = blocks("kubernetes.md", "promql")
    answer = k8s.run(
        "sh", "-c", script, tools, k8s.demo / "prometheus.json", query.strip(), timeout=120
    )
    shown = re.findall(r'{namespace="default", pod="(\w+)"} => ([\d.]+)', answer)
    assert {pod for pod, busy in shown if float(busy) > 0} == {"one", "two"}

    k8s.kubectl("delete", "pod", "whole", "one")
    eventually(lambda: k8s.holders() == {"third": 0, "two": 0}, 120)


@pytest.mark.full
def test_four_devices_are_adjacent_and_run_collectives(k8s):
    k8s.start(CORES, 1, HOLD, names="in-the-way")
    eventually(lambda: k8s.holders() == {"in-the-way": 0})
    log = k8s.output(
        DEVICES, 4, "ls /dev/neuron*; nccom-test -r 8 -b 1K -e 1K -n 2 -d fp32 --check allr"
    )
    given = {int(number) for number in re.findall(r"/dev/neuron(\d+)", log)}
    assert given == {4, 5, 6, 7} and all(set(TORUS[device]) & given for device in given)
    assert re.search(r"1024 +256 +fp32", log)


@pytest.mark.full
def test_after_an_unplug_the_replacement_lands_on_a_healthy_device(k8s):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": k8s.spec(DEVICES, 1, HOLD)}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": spec,
    }
    k8s.kubectl("create", "-f-", input=json.dumps(deployment))
    ((old, device),) = eventually(k8s.holders).items()
    assert device == 0

    k8s.run("sh", "-ec", blocks("kubernetes.md", heading="Faults")[0])
    k8s.await_allocatable(15, 30)
    eventually(lambda: k8s.pods()[old]["containerStatuses"][0]["restartCount"])
    k8s.kubectl("delete", "pod", old)
    ((new, device),) = eventually(k8s.holders).items()
    assert new != old and device != 0
    k8s.kubectl("exec", *PLUGIN, "--", "vneuron", "plug", "--device", 0)
    k8s.await_allocatable(16, 30)


@pytest.mark.full
def test_an_init_containers_device_is_kept_from_cores_until_its_pod_ends(k8s):
    (first,) = k8s.spec(DEVICES, 1, "sleep inf")["containers"]
    k8s.start("memory", "64Mi", "true", names="slow", initContainers=[first | {"name": "first"}])
    k8s.await_allocatable(16, 30)
    k8s.kubectl("delete", "pod", "slow")
    k8s.await_allocatable(16, 32)


@pytest.mark.full
def test_200_pods_come_and_go_while_the_plugin_and_the_kubelet_restart(k8s):
    """Each pod tries the cores that it was given, and then says which they are."""
    chance, ran, memory = random.Random(1), set(), []
    script = """
        trap exit TERM
        for core in $(echo ${NEURON_RT_VISIBLE_CORES:-0,1} | tr , ' '); do
            vneuron bench /demo/one.vneff --runs 1 --core $core
        done
        echo $VNEURON_VISIBLE_DEVICES/$NEURON_RT_VISIBLE_CORES >/tmp/given
        sleep inf & wait
    """

    def settled():
        pods = k8s.pods()
        return all(status["phase"] != "Pending" for status in pods.values()) and pods

    for turn in range(25):
        k8s.start(
            CORES,
            chance.choice([1, 2]),
            script,
            names=" ".join(f"cores-{turn}-{i}" for i in range(5)),
        )
        k8s.start(DEVICES, 1, script, names=" ".join(f"device-{turn}-{i}" for i in range(3)))
        # The last turns are one plugin's, to see its memory.
        victim = chance.choice(["kubelet", "neuron-device-p" if turn < 15 else None, None])
        if victim:
            k8s.run("pkill", "-KILL", "-x", victim, check=False)
        pods = eventually(settled, 400)
        running = [name for name, status in pods.items() if status["phase"] == "Running"]
        for name in pods.keys() - running:
            # A kubelet turns pods away while it has no plugin, and its death cuts short a start.
            status = json.dumps(pods[name])
            assert re.search("UnexpectedAdmissionError|context canceled", status), status
        cores = []
        for name in running:
            read = ["exec", name, "--", "cat", "/tmp/given"]
            devices, own = (
                eventually(lambda r=read: k8s.kubectl(*r, check=False)).strip().split("/")
            )
            on_host = [2 * int(device) + core for device in devices.split(",") for core in (0, 1)]
            cores += [on_host[int(core)] for core in own.split(",")] if own else on_host
        assert len(cores) == len(set(cores)), f"{running}: {cores}"
        ran |= set(running)
        doomed = chance.sample(sorted(running), max(len(running) - 3, 0))
        k8s.kubectl("delete", "pods", "--force", *doomed, *(set(pods) - set(running)))
        memory.append(k8s.run("ps", "-C", "neuron-device-p", "-o", "rss=", check=False))

    k8s.kubectl("delete", "pods", "--all")
    k8s.await_allocatable(16, 32)
    print(f"{len(ran)} pods ran; the plugin's KiB:", *(size.strip() for size in memory))
    assert len(ran) > 100
    assert int(memory[-1]) <= int(memory[-6]) + 256


@pytest.mark.full
def test_soak_of_pods(k8s):
    def step():
        script = "vneuron bench /demo/one.vneff --runs 1"
        k8s.start(CORES, 1, script, names="a b c d")
        k8s.start(DEVICES, 1, script, names="e f")
        for name in "abcdef":
            k8s.await_phase(name, "Succeeded", "Failed")
        ran = sum(status["phase"] == "Succeeded" for status in k8s.pods().values())
        k8s.kubectl("delete", "pods", "--all")
        assert ran
        return ran

    # Through the cluster's own /proc, where no other cluster's plugin shows.
    cluster = int((k8s.folder / "unshare.pid").read_text())
    plugin = int(k8s.run("pgrep", "-x", "neuron-device-p"))
    assert_flat("pods", step, Path(f"/proc/{cluster}/root/proc/{plugin}"), 256)


@pytest.mark.full
def test_the_page_leads_to_a_first_pod_also_from_the_containerfile(cluster, podman, clone):
    for name in ("system", "build"):
        Path(name).symlink_to(TOP / name)
    first = blocks("kubernetes.md", heading="A first pod")[0]
    output = cluster.follow(first)
    assert "instance-type: inf2.24xlarge" in output and "runs: " in output

    run("podman", "build", "--tag", "vneuron", clone, timeout=1800)
    cluster.follow(
        blocks("kubernetes.md", heading="Images of your own")[0].replace(
            "$image", "localhost/vneuron"
        )
    )
    cluster.run(
        "helm",
        "upgrade",
        "vneuron",
        CHART,
        *SYSTEM,
        "--reuse-values",
        "--wait",
        "--set=image.repository=localhost/vneuron",
    )
    again = (
        Path("userspace/examples/pod.yaml")
        .read_text()
        .replace("image: vneuron", "image: localhost/vneuron")
    )
    eventually(
        lambda: (
            "registered aws.amazon.com/neuroncore"
            in cluster.run("kubectl", "logs", *PLUGIN, check=False)
        )
    )
    cluster.run("kubectl", "replace", "--force", "-f-", input=again)
    cluster.run(
        "kubectl", "wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s", "pod/first"
    )


IN_THE_GUEST = """
import json, os, subprocess, sys, tempfile
from pathlib import Path
from kubelet import Kubelet, plugin

tools = Path(sys.argv[1])
with Kubelet(Path(tempfile.mkdtemp(dir="/dev/shm"))) as kubelet:
    with plugin(tools / "neuron-device-plugin", kubelet):
        devices, cores = kubelet.offers()
        print(json.dumps(devices.allocate(2).nodes), flush=True)
        subprocess.check_call([tools / "vneuron", "unplug", "--device", "1"])
        cores.await_unhealthy(4, 5, 6, 7)
        subprocess.check_call([tools / "vneuron", "plug", "--device", "1"])
        cores.await_unhealthy()
    with plugin(tools / "neuron-device-plugin", kubelet, "--any-user"):
        grant = kubelet.offers()[1].allocate(9)
    # What a container runtime makes of that.
    script = "mount -t tmpfs -o mode=755 none /mnt; mkdir /mnt/dri;"
    script += "".join(f"cp -a {path} /mnt{name[4:]};" for name, path in grant.nodes.items())
    script += 'mount --move /mnt /dev; exec setpriv --reuid 1234 --regid 1234 --clear-groups "$@"'
    command = ["unshare", "--mount", "sh", "-ec", script, "-", *sys.argv[2:]]
    subprocess.check_call(command, env=os.environ | grant.variables)
"""


@pytest.mark.full
def test_with_the_module_a_kubelets_calls_give_real_nodes(demo_data, tmp_path):
    shutil.copytree(demo_data, tmp_path, dirs_exist_ok=True)
    run("cp", PLAIN / "userspace/examples/classify", *PREFIX.glob("lib/lib*.so.1"), tmp_path)
    stage = 'cp -r . /tmp/pod && chmod -R a+rX /tmp/pod && cd /tmp/pod && exec "$@"'
    settings = ["env", f"PYTHONPATH={TOP}/tests/lib", "LD_LIBRARY_PATH=/tmp/pod"]
    script = [
        sys.executable,
        "-c",
        IN_THE_GUEST,
        PREFIX / "bin",
        "./classify",
        "one.vneff",
        "images",
        "labels",
    ]
    command = ["sh", "-ec", stage, "-", *settings, *script]
    output = run(VM, "--profile", "inf1.6xlarge", "--", *command, cwd=tmp_path, timeout=1800).stdout
    nodes = {"/dev/neuron2": "/dev/neuron2", "/dev/dri/renderD-neuron2": "/dev/accel/accel2"}
    assert json.loads(output.splitlines()[0]) == nodes
    assert (demo_data / "score").read_text() in output
