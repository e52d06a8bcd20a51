#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: systemd_steps.sh PREFIX
#
# In the guest: boots a systemd that knows only the installed units, and uses them.
# It prints what it finds, for test_guest_daemon.py to judge.
set -eu

boot() {
	local prefix=$1 units=/opt/vneuron/units

	# Where the daemon's user can reach it, wherever the checkout is.
	mkdir -p /opt/vneuron /opt/aws/neuron/bin "$units"
	cp -a "$prefix"/{bin,lib} /opt/vneuron
	sed -i "s|$prefix|/opt/vneuron|" /opt/vneuron/lib/systemd/system/*
	systemd-sysusers /opt/vneuron/lib/sysusers.d/vneuron.conf 2>/dev/null
	chgrp render /dev/accel/* /dev/neuron*
	chmod 660 /dev/accel/* /dev/neuron*
	echo '{"server_port": "unix:/run/neuron.sock1", "devices": [1]}' >/opt/aws/neuron/bin/one.json

	printf '[Unit]\nDefaultDependencies=no\n' | tee "$units"/{sysinit,basic,shutdown}.target >/dev/null
	cat >"$units/steps.service" <<-END
		[Unit]
		DefaultDependencies=no
		SuccessAction=exit-force
		FailureAction=exit-force
		[Service]
		WorkingDirectory=$PWD
		StandardOutput=file:$PWD/findings
		ExecStart=$(realpath "$0") --booted
	END
	exec env container=other SYSTEMD_GENERATOR_PATH=/none \
		SYSTEMD_UNIT_PATH="$units:/opt/vneuron/lib/systemd/system" \
		unshare --pid --mount --fork --mount-proc /lib/systemd/systemd --system \
		--log-target=kmsg --unit=steps.service
}

# describe UNIT SOCKET
describe() {
	local pid

	pid=$(systemctl show --value -p MainPID "$1")
	stat -c '%A %U %G' "$2"
	awk '/^(CapPrm|CapAmb|Seccomp):/ { print $1, $2 }' "/proc/$pid/status"
	neuron-cli -a "unix:$2" infer "$(neuron-cli -a "unix:$2" load m.vneff --timeout 600)" -i x.npy
}

use_units() {
	PATH=/opt/vneuron/bin:$PATH

	systemctl start neuron-rtd@one
	describe neuron-rtd@one /run/neuron.sock1
	vneuron status --json | grep -o '"hugepages_used": [1-9][0-9]*'

	systemctl kill --signal KILL neuron-rtd@one
	until [[ $(systemctl show --value -p NRestarts -p SubState neuron-rtd@one) == $'1\nrunning' ]]; do
		sleep 0.5
	done
	describe neuron-rtd@one /run/neuron.sock1
	systemctl stop neuron-rtd@one
	systemctl show -p Result neuron-rtd@one

	systemctl start neuron-rtd
	describe neuron-rtd /run/neuron.sock
	systemctl stop neuron-rtd
}

if [[ $1 == --booted ]]; then
	use_units
else
	boot "$1"
fi
