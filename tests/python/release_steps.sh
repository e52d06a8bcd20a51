#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: release_steps.sh FOLDER PREFIX RELEASE RELEASE_MODULE DEVICE_SUITE
#
# What test_release.py does within one boot: an earlier release's libraries on today's module,
# and then today's, from PREFIX, on that release's module. FOLDER is a copy of the demo's data.
set -u
# shellcheck source=tests/python/record.sh
. "$(dirname "$0")/record.sh"
cd "$1" || exit
today=$2 release=$3 release_module=$4 device_suite=$5
shopt -s nullglob
export VNEURON_BACKEND=kernel

# exercise NAME PREFIX
exercise() {
	local vneuron=$2/bin/vneuron nodes=(/dev/accel/accel* /dev/dri/renderD*)

	export LD_LIBRARY_PATH=$2/lib
	step "$1-module" od -An -v -tx1 /sys/module/vneuron/notes/.note.gnu.build-id
	LD_DEBUG=libs LD_DEBUG_OUTPUT=$1-loader \
		step "$1-classify" "$release/examples/classify" one.vneff images labels
	step "$1-rings" "$release/examples/rings" "${nodes[0]}"
	step "$1-run" "$vneuron" run fashion.onnx -i x.npy -o "$1.npy" --verbose --trace "$1.json"
	step "$1-status" "$vneuron" status --json
	step "$1-ls" "$2/bin/neuron-ls" --json-output
	step "$1-fault" "$vneuron" fault add dma-abort --core 0 --on 1
	step "$1-struck" "$vneuron" run fashion.onnx -i x.npy --core 0
	step "$1-reset" "$vneuron" reset --all
	step "$1-recovered" "$vneuron" run fashion.onnx -i x.npy --core 0 -o "$1-recovered.npy"
}

exercise old-libraries "$release/prefix"
rmmod vneuron && insmod "$release_module" exec_timeout=1800
exercise old-module "$today"
rmmod vneuron && insmod "$release_module" exec_timeout=1800 profile=inf1.6xlarge
CK_RUN_CASE=plans step old-module-plans "$device_suite"
