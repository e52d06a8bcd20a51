#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: guest_steps.sh FOLDER SUITES
#
# What test_guest.py does within one boot. It judges nothing: each step leaves its
# output and status in FOLDER, which holds the models and their arguments.
set -u
cd "$1" || exit
suites=$2
shopt -s nullglob

# step NAME COMMAND...
step() {
	"${@:2}" >"$1.stdout" 2>"$1.stderr"
	echo $? >"$1.status"
}

free_hugepages() {
	grep HugePages_Free /proc/meminfo
}

list_nodes() {
	echo /dev/accel/accel* /dev/dri/renderD*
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

step release uname -r
step pool-before free_hugepages
step nodes list_nodes
step example ./rings "$(list_nodes)"
step demo infer demo demo-kernel.npy
step minilm infer minilm minilm-kernel.npy
step interrupted reset_during_a_job
step after-reset infer demo demo-after-reset.npy

step unload vneuron unload
step pool-after free_hugepages
step nodes-unloaded list_nodes
step unknown-profile vneuron load --profile inf9.tiny
step unknown-profile-modprobe modprobe vneuron profile=inf9.tiny
step nodes-refused list_nodes
step load vneuron load --profile inf1.6xlarge
step nodes-loaded list_nodes

step device-suite env VNEURON_BACKEND=kernel "$suites/device-suite"
step module-suite "$suites/module-suite"
step last-unload vneuron unload
step pool-at-end free_hugepages
