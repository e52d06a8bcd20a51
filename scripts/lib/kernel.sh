# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # $top and $cache come from common.sh
# Debian's kernels for the guest. They are unpacked into the cache and not
# installed, which would change how this machine boots.
# shellcheck source=scripts/lib/debug-kernel.sh
. "$top/scripts/lib/debug-kernel.sh"

# debian_kernel_release SERIES FLAVOUR: prints the one that Debian now ships, as 6.1.0-40-amd64.
debian_kernel_release() {
	local metapackage

	case $1 in
	6.1) metapackage=linux-headers-$2 ;;
	6.12) metapackage=linux-headers-6.12-$2 ;;
	esac
	apt-cache depends "$metapackage" 2>/dev/null |
		sed -n "s/^ *Depends: linux-headers-\(${1/./\\.}\..*\)/\1/p"
}

# unpack_kernel FOLDER SERIES FLAVOUR [FOLDER WHOSE KBUILD TO USE]: for it to become $kernel_root.
unpack_kernel() {
	local staged=$1 series=$2 flavour=$3 native=${4-} kbuild release packages

	command -v apt-get >/dev/null || die "the guest's kernels come from Debian 12, and there is no apt here"
	refresh_package_lists
	release=$(debian_kernel_release "$series" "$flavour") || true
	[[ $release ]] || die "apt has no Linux $series. The guest needs the package lists of Debian 12 on x86-64"
	mapfile -t packages < <(apt-cache depends "linux-headers-$release" |
		sed -n 's/^ *Depends: \(linux-headers-.*-common\|linux-kbuild-.*\)/\1/p')

	say "unpacking Debian's Linux $release into $kernel_root"
	unpack_packages "$staged" "linux-image-$release" "linux-headers-$release" "${packages[@]}"
	sed -i "s|/usr/src/|$kernel_root/usr/src/|" "$staged/usr/src/linux-headers-$release/Makefile"
	for kbuild in "$staged"/usr/lib/linux-kbuild-*; do
		[[ -z $native ]] || { rm -r "$kbuild" && ln -s "$native"/usr/lib/linux-kbuild-* "$kbuild"; }
	done
	# Without this, kbuild does not look for pahole to add type information.
	rm -f "$staged/usr/src/linux-headers-$release/vmlinux"
	PATH=$PATH:/usr/sbin:/sbin depmod -b "$staged" "$release"
	echo "$release" >"$staged/release"
}

# need_kernel SERIES: sets kernel_root, kernel_release and kernel_headers.
need_kernel() {
	[[ $1 =~ ^(6\.1|6\.12|debug)$ ]] || die "unknown kernel '$1'; choose 6.1, 6.12 or debug"
	need_packages gcc-12 make kmod libelf1 xz-utils
	if [[ $1 == debug ]]; then
		need_debug_kernel
	else
		kernel_root=$cache/kernels/$1
		fill_cache "$kernel_root" unpack_kernel "$1" amd64
	fi
	describe_kernel
}

describe_kernel() {
	kernel_release=$(<"$kernel_root/release")
	kernel_headers=$kernel_root/usr/src/linux-headers-$kernel_release
}

# build_module [MAKE ARGUMENT]...: for the kernel of need_kernel. Sets module_file and module_lock.
# shellcheck disable=SC2034
build_module() {
	local folder=$top/build/module/${kernel_headers##*/}

	mkdir -p "$folder"
	module_file=$folder/vneuron.ko
	# Runs at the same time share the folder.
	module_lock=$folder.lock
	flock "$module_lock" make -s -C "$top" -j"$(nproc)" module BUILD="$top/build" \
		KDIR="$kernel_headers" CONFIG_DEBUG_INFO_BTF_MODULES= "$@" >/dev/null
}
