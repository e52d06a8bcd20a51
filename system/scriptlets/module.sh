# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Copied into the module package's scripts, for dpkg and for rpm.

# A container or a chroot must leave its host's kernel alone.
is_booted_host() {
	[ -d /run/systemd/system ] && ! systemd-detect-virt --quiet --container &&
		! systemd-detect-virt --quiet --chroot
}

# build_for_every_kernel VERSION: also for older ones, which a failed boot falls back on.
build_for_every_kernel() {
	for headers in /lib/modules/*/build; do
		kernel=$(basename "${headers%/build}")
		[ -e "$headers/Makefile" ] || continue
		dkms status "vneuron/$1" -k "$kernel" | grep -q ': installed' && continue
		dkms install "vneuron/$1" -k "$kernel" || case $? in
		# dkms.conf has excluded this kernel, and said why. Before DKMS 3.0.11 that is 9.
		9 | 77) ;;
		*) return 1 ;;
		esac
	done
}

# start_module VERSION: one that is loaded stays, since a job may be between two opens.
start_module() {
	is_booted_host || return 0
	udevadm control --reload || true
	if [ ! -d /sys/module/vneuron ]; then
		modprobe vneuron ||
			echo "vneuron: the module did not load; 'VNEURON_BACKEND=kernel vneuron doctor' says why"
		udevadm settle || true
	elif [ "$(cat /sys/module/vneuron/version)" != "$1" ]; then
		echo "vneuron: the old module stays in use; reboot, or run 'vneuron unload && vneuron load'"
	fi
}

stop_module() {
	is_booted_host && [ -d /sys/module/vneuron ] || return 0
	rmmod vneuron 2>/dev/null ||
		echo "vneuron: the module is in use and stays loaded; reboot, or run 'rmmod vneuron' later"
}
