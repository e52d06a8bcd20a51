# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Copied into the daemon package's scripts, for dpkg and for rpm. They enable and start
# nothing, since the daemon takes every core, and restart nothing, since it holds models.

reload_units() {
	[ ! -d /run/systemd/system ] || systemctl daemon-reload || true
}

set_up_daemon() {
	systemd-sysusers vneuron.conf
	reload_units
}

stop_daemons() {
	[ ! -d /run/systemd/system ] || systemctl stop neuron-rtd.service 'neuron-rtd@*.service' || true
}

forget_daemons() {
	rm -f /etc/systemd/system/*.wants/neuron-rtd.service \
		/etc/systemd/system/*.wants/neuron-rtd@*.service
	uid=$(id -u vneuron 2>/dev/null) || return 0
	# systemd-sysusers makes do with an account that is there already, and that one is not ours.
	[ "$(getent passwd vneuron | cut -d: -f5)" = neuron-rtd ] || return 0
	# Its embedded machine, which the next user with that number would inherit.
	find /tmp -maxdepth 1 -name "vneuron-$uid" -user "$uid" -exec rm -rf {} +
	# Having dropped the right to make them, the daemons could not remove their sockets.
	find /run -maxdepth 1 -type s -user "$uid" -delete
	userdel vneuron || true
	groupdel vneuron 2>/dev/null || true
}
