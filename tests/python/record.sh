# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A boot is slow, so one script does all its steps and judges none. record.py reads what they leave.

# step NAME COMMAND...
step() {
	"${@:2}" >"$1.stdout" 2>"$1.stderr"
	echo $? >"$1.status"
}

# through_drm COMMAND...: with the devices' own nodes out of the way.
through_drm() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -ec 'for node in /dev/neuron*; do mount --bind /dev/null "$node"; done; exec "$@"' sh "$@"
}
