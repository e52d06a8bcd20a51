# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A boot is slow, so one script does all its steps and judges none. record.py reads what they leave.

# step NAME COMMAND...
step() {
	"${@:2}" >"$1.stdout" 2>"$1.stderr"
	echo $? >"$1.status"
}
