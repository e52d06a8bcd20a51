# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # $top and $cache come from common.sh
# Debian's Linux 6.12, built with every check in debug.config and laid out as its packages are.

debug_config=$top/scripts/lib/debug.config

configure_debug_kernel() {
	local dropped

	make allnoconfig KCONFIG_ALLCONFIG="$debug_config" >/dev/null
	# Kconfig passes over a setting that it cannot honour, and a check would be missing unseen.
	dropped=$(grep ^CONFIG_ "$debug_config" | grep -vxFf .config) || return 0
	die "this kernel does not take: ${dropped//$'\n'/ }"
}

# build_debug_kernel FOLDER
build_debug_kernel() (
	local root=$1 release

	need_packages bc bison flex libelf-dev
	say "building a debug kernel into $kernel_root, which takes 20 minutes of CPU time"
	mkdir "$root"/{boot,source}
	cd "$root/source" || exit
	unpack_packages . linux-source-6.12
	tar -xf usr/src/linux-source-*.tar.xz --strip-components 1

	configure_debug_kernel
	quietly make -j"$(nproc)" LOCALVERSION=-debug
	release=$(<include/config/kernel.release)
	cp arch/x86/boot/bzImage "../boot/vmlinuz-$release"
	quietly make modules_install INSTALL_MOD_PATH="$root"
	quietly make run-command \
		KBUILD_RUN_COMMAND="scripts/package/install-extmod-build ../usr/src/linux-headers-$release"
	echo "$release" >../release
	rm -rf "$root/source"
)

# Sets kernel_root.
need_debug_kernel() {
	kernel_root=$cache/kernels/debug-$(grep ^CONFIG_ "$debug_config" | sha256sum | cut -c -8)
	fill_cache "$kernel_root" build_debug_kernel
}
