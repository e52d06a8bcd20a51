#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: guest_steps.sh FOLDER BUILT_TESTS
#
# What test_guest.py does within one boot. It judges nothing: each step leaves its
# output and status in FOLDER, which holds the models and their arguments.
set -u
# shellcheck source=tests/python/record.sh
. "$(dirname "$0")/record.sh"
cd "$1" || exit
suites=$2
shopt -s nullglob

free_hugepages() {
	grep HugePages_Free /proc/meminfo
}

list_nodes() {
	echo /dev/neuron* /dev/accel/accel* /dev/dri/renderD*
}

# infer MODEL OUTPUT_FILE
infer() {
	local arguments

	mapfile -t arguments <"$1.arguments"
	vneuron run --verbose "${arguments[@]}" && mv "$1.npy" "$2"
}

device_is_computing() {
	grep -qs '(vneuron/[0-9]*) R' /proc/[0-9]*/stat
}

reset_during_a_job() {
	vneuron bench minilm.vneff --runs 1000 &
	until device_is_computing || ! kill -0 $! 2>/dev/null; do
		sleep 0.1
	done
	step reset vneuron reset --core 0
	wait $!
}

trace_events() (
	mount -t tracefs none /sys/kernel/tracing && echo 1 >/sys/kernel/tracing/events/vneuron/enable &&
		vneuron fault add dma-abort --core 1 --on 2 >&2 || exit
	vneuron bench demo.vneff --core 1 --runs 2 >&2
	vneuron reset --core 1 >&2 && vneuron fault clear >&2 && cat /sys/kernel/tracing/trace
	echo 0 >/sys/kernel/tracing/events/vneuron/enable
)

make_small_cgroup() (
	mkdir -p /run/cgroup && mount -t cgroup2 none /run/cgroup && cd /run/cgroup &&
		echo +memory >cgroup.subtree_control && mkdir small && echo 60M >small/memory.max
)

in_small_cgroup() (
	echo $BASHPID >/run/cgroup/small/cgroup.procs && exec "$@"
)

available_memory() {
	grep MemAvailable /proc/meminfo
}

list_threads() {
	grep -hs '(vneuron/' /proc/[0-9]*/stat
	true
}

# Each file of a device's tree with its mode, then their contents, each ended by a zero byte.
read_tree() (
	cd "/sys/devices/virtual/neuron_device/$1" || exit
	find . -path ./power -prune -o -type f -printf '%P %m\n' -fprintf /run/files '%P\0'
	echo
	xargs -0 -a /run/files grep -Hz ''
)

watch_a_known_load() {
	local counts pid

	coproc tenant { exec "$suites/device/tenant" demo.vneff 5 6; }
	pid=$!
	echo 3 >&"${tenant[1]}"
	read -r counts <&"${tenant[0]}"
	step tenant echo "$pid $counts"
	step ls neuron-ls
	step ls-json neuron-ls --json-output
	step status vneuron status --json
	step monitor sh -c 'neuron-monitor -c monitor.json | head -n 1'
	step fdinfo grep -rh -e ^drm- -e ^vneuron- "/proc/$pid/fdinfo"
	step tree-in-use read_tree neuron1
	echo -1 >&"${tenant[1]}"
	step watch vneuron watch -i 1 -s a -d 0.5 -n 2
	kill "$pid"
	wait "$pid"
	step status-idle vneuron status --json
}

powerless() {
	setpriv --bounding-set -all --inh-caps -all "$@"
}

# second_opinion NAME WRAPPER...: the doctor, and the library on the same trouble.
second_opinion() {
	step "doctor-$1" "${@:2}" vneuron doctor
	step "library-$1" "${@:2}" vneuron bench demo.vneff --runs 1
}

without_nodes() {
	unshare --mount sh -c 'mount -t tmpfs none /dev && exec "$@"' sh "$@"
}

with_only_the_third_node() (
	local nodes

	read -ra nodes < <(list_nodes)
	cp -R "${nodes[2]}" /run/third || exit
	trap 'rm /run/third' EXIT
	without_nodes sh -c 'cp -R /run/third /dev/neuron2 && exec "$@"' sh "$@"
)

# A name of the first device that is found after the usual one, and is root's.
with_second_name() (
	local nodes name=/dev/dri/renderD999

	read -ra nodes < <(list_nodes)
	mkdir -p /dev/dri && cp -R "${nodes[0]}" "$name" || exit
	trap 'rm "$name"' EXIT
	"$@"
)

examine() {
	local pool

	step doctor vneuron doctor
	second_opinion container without_nodes
	second_opinion memlock powerless prlimit --memlock=65536 env VNEURON_HUGEPAGES=require

	pool=$(sysctl -n vm.nr_hugepages)
	sysctl -q vm.nr_hugepages=0
	second_opinion hugepages env VNEURON_HUGEPAGES=require
	sysctl -q vm.nr_hugepages="$pool"

	list_nodes | xargs chown nobody:disk
	list_nodes | xargs chmod 660
	second_opinion groups powerless
	step second-name with_second_name powerless vneuron bench demo.vneff --runs 1
	list_nodes | xargs chown root:root
	list_nodes | xargs chmod 600
}

# ask DAEMON OUTPUT_FILE
ask() {
	local -x NEURON_RTD_ADDRESS=unix:/run/neuron.sock$1

	neuron-cli infer "$(neuron-cli load demo.vneff --timeout 600)" -i demo-image.npy -o "$2"
}

four_daemons() {
	local i daemons=() clients=()

	for i in 0 1 2 3; do
		VNEURON_CONFIG_DIR=. VNEURON_HUGEPAGES=require neuron-rtd -i "nrtd$i" 2>"nrtd$i.log" &
		daemons+=($!)
	done
	for i in 0 1 2 3; do
		until grep -q serving "nrtd$i.log" || ! kill -0 "${daemons[i]}"; do
			sleep 0.1
		done
		step "daemon$i" ask "$i" "daemon$i.npy" &
		clients+=($!)
	done
	wait "${clients[@]}"
	step daemons-status vneuron status --json
	kill -KILL "${daemons[1]}"
	wait "${daemons[1]}"
	step survivors-status vneuron status --json
	for i in 0 2 3; do
		step "survivor$i" ask "$i" "survivor$i.npy"
		kill "${daemons[i]}"
		step "drained$i" wait "${daemons[i]}"
	done
}

step release uname -r
step pool-before free_hugepages
step nodes list_nodes
for node in $(list_nodes); do
	step "example-${node##*/}" ./rings "$node"
	step "example-32-${node##*/}" ./rings-32 "$node"
done
step demo infer demo demo-kernel.npy
step minilm infer minilm minilm-kernel.npy
step layers infer layers layers-kernel.npy
for name in plan-{1,3} gradients decoder-{token,prompt,bytes,halves}; do
	step "$name" infer "$name" "$name-kernel.npy"
done
step collectives nccom-test -r 2 -b 4 -e 1M -f 512 -n 2 -w 0 -d fp32 --check allr
step in-flight vneuron bench queued.vneff --runs 5120 --in-flight 512
make_small_cgroup
for backend in kernel embedded; do
	step "cgroup-$backend" in_small_cgroup env VNEURON_BACKEND=$backend vneuron bench large.vneff
	step "cgroup-$backend-fits" in_small_cgroup env VNEURON_BACKEND=$backend vneuron bench demo.vneff -n 1
done
step cgroup-events cat /run/cgroup/small/memory.events
step interrupted reset_during_a_job
step events trace_events
step after-reset infer demo demo-after-reset.npy

step unload vneuron unload
step pool-after free_hugepages
step nodes-unloaded list_nodes
step unknown-profile vneuron load --profile inf9.tiny
step unknown-profile-modprobe modprobe vneuron profile=inf9.tiny
insmod neuron.ko
step beside-aws vneuron load
step beside-aws-modprobe modprobe vneuron
step beside-aws-log sh -c 'dmesg | tail -n 1'
rmmod neuron
step nodes-refused list_nodes

step unknown-parameter vneuron load thread=1
step load-limited vneuron load threads=1 isa=plain max_memory_mb=20
step limited vneuron bench demo.vneff --runs 1
step over-limit vneuron bench large.vneff
step unload-limited vneuron unload

step memory-unloaded available_memory
step load-largest modprobe vneuron profile=inf1.24xlarge
step memory-idle available_memory
step threads-idle list_threads
step class ls /sys/class/neuron_device
step tree-inf1 read_tree neuron0
step unload-largest rmmod vneuron
step load-trn1 modprobe vneuron profile=trn1.32xlarge
step tree-trn1 read_tree neuron0
step memory-error vneuron fault add uncorrected-memory --core 1
step memory-error-log sh -c 'dmesg | tail -n 1'
step tree-struck read_tree neuron0
step restore vneuron reset --all
step tree-restored read_tree neuron0
step unload-trn1 rmmod vneuron
step class-unloaded ls /sys/class/neuron_device

step load vneuron load --profile inf1.6xlarge
step nodes-loaded list_nodes
watch_a_known_load
examine
step exec vneuron exec --profile inf2.xlarge -- sh -c 'ls /dev/neuron*; neuron-ls'
step one-device with_only_the_third_node sh -c \
	'vneuron unplug --device 0; vneuron unplug --device 2 && vneuron fault list && vneuron plug --device 2'
four_daemons

step device-suite env VNEURON_BACKEND=kernel "$suites/device/device-suite"
step nrt-suite env VNEURON_BACKEND=kernel "$suites/nrt/test-nrt"
step module-suite "$suites/device/module-suite"
step device-suite-drm through_drm env VNEURON_BACKEND=kernel "$suites/device/device-suite"
step module-suite-drm through_drm "$suites/device/module-suite"
step pool-after-suites free_hugepages
step last-unload vneuron unload
step pool-at-end free_hugepages

# Last, since it cannot be undone.
echo 1 >/sys/module/module/parameters/sig_enforce
second_opinion unsigned env VNEURON_BACKEND=kernel
