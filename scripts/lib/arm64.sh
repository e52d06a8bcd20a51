# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # $cache comes from common.sh
# Building for arm64 on x86-64. Debian's arm64 libraries are unpacked into the cache,
# with package lists of their own, so that this machine's dpkg gets no new architecture.

# for_arm64 COMMAND...: runs it with an apt that knows only arm64's packages.
for_arm64() (
	local lists

	lists=$(mktemp -d)
	trap 'rm -rf "$lists"' EXIT
	mkdir "$lists/partial"
	export APT_CONFIG=$lists/apt.conf
	cat >"$APT_CONFIG" <<-END
		APT { Architecture "arm64"; Architectures { "arm64"; }; Sandbox::User "$(id -un)"; };
		Dir { Cache "/dev/null"; State::lists "$lists/"; State::status "/dev/null"; };
	END
	apt-get update -qq -o APT::Get::List-Cleanup=0 >&2 ||
		say "some package lists could not be fetched; going on with the rest"
	package_lists_fresh=1 "$@"
)

unpack_arm64_libraries() {
	local staged=$1 root=$arm64_root

	say "unpacking Debian's arm64 libraries into $root"
	for_arm64 unpack_packages "$staged" check libsubunit-dev libsubunit0 libdrm-dev libdrm2 \
		libkmod-dev libkmod2 liblzma-dev liblzma5 libssl-dev libssl3 libzstd-dev libzstd1 \
		libprotobuf-c-dev libprotobuf-c1 libxxhash-dev libxxhash0 libjansson-dev libjansson4 \
		libzip-dev libzip4 zlib1g-dev zlib1g libbz2-1.0 busybox-static libfabric-dev

	cat >"$staged/run" <<-END
		#!/bin/sh
		exec qemu-aarch64 -cpu "\${QEMU_CPU:-cortex-a72}" -L /usr/aarch64-linux-gnu \\
			-E LD_LIBRARY_PATH='$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu' "\$@"
	END
	chmod +x "$staged/run"
	cat >"$staged/meson.ini" <<-END
		[binaries]
		c = 'aarch64-linux-gnu-gcc'
		ar = 'aarch64-linux-gnu-ar'
		strip = 'aarch64-linux-gnu-strip'
		pkgconfig = 'pkg-config'
		exe_wrapper = '$root/run'

		[properties]
		sys_root = '$root'
		pkg_config_libdir = '$root/usr/lib/aarch64-linux-gnu/pkgconfig'

		[built-in options]
		c_args = ['-isystem', '$root/usr/include']
		c_link_args = ['-Wl,-rpath-link,$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu']

		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	END
}

# Sets arm64_root, which holds meson.ini for building and "run" for running.
need_arm64() {
	need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	arm64_root=$cache/arm64-sysroot
	fill_cache "$arm64_root" unpack_arm64_libraries
}

# need_arm64_kernel SERIES: as need_kernel. Its kbuild is this machine's, whose tools run here.
need_arm64_kernel() {
	local native

	need_kernel "$1"
	native=$kernel_root
	kernel_root=$native-arm64
	[[ -d $kernel_root ]] || for_arm64 fill_cache "$kernel_root" unpack_kernel "$1" arm64 "$native"
	describe_kernel
}
