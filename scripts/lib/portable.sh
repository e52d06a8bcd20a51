# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # $cache comes from common.sh
# Building for distributions older than this one, with conda-forge's compiler and libraries.

OLDEST_GLIBC=2.28

# Makes the builds that follow use that toolchain, and sets $toolchain to its folder.
use_portable_toolchain() {
	local target packages=("sysroot_linux-64=$OLDEST_GLIBC" gcc_impl_linux-64=12 jansson libdrm
		libevent libmicrohttpd libnghttp2 libsystemd0 libzip ncurses pcre2 protobuf-c util-linux
		xxhash zlib)

	[[ $(uname -m) == x86_64 ]] || die "the portable build is for x86-64; here, use 'make install'"
	toolchain=$cache/portable
	need_conda portable "${packages[@]}"
	[[ -f $toolchain/lib/pkgconfig/libsystemd.pc && -f $toolchain/lib/pkgconfig/libfabric.pc ]] ||
		borrow_headers

	target=$toolchain/bin/x86_64-conda-linux-gnu
	export CC=$target-gcc AR=$target-ar PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig
	export CFLAGS="-isystem $toolchain/include -Werror=implicit-function-declaration"
	export LDFLAGS="-L$toolchain/lib -Wl,-rpath-link,$toolchain/lib"
	# Its protoc-c, whose output must suit its library.
	mkdir -p "$toolchain/tools"
	ln -sf ../bin/protoc-c "$toolchain/tools"
	PATH=$toolchain/tools:$PATH
}

# conda-forge has none for the last. The first two are never linked, so headers are all it takes.
borrow_headers() {
	cp -r /usr/include/libkmod.h /usr/include/systemd "$toolchain/include"
	mkdir -p "$toolchain/include/rdma"
	cp /usr/include/rdma/{fabric,fi_*}.h "$toolchain/include/rdma"
	describe_library libfabric
	describe_library libkmod
	describe_library libsystemd -l:libsystemd.so.0
}

# describe_library NAME [LINKER FLAG]
describe_library() {
	printf 'Name: %s\nDescription: %s\nVersion: 0\nLibs: %s\n' "$1" "$1" "${2-}" \
		>"$toolchain/lib/pkgconfig/$1.pc"
}

# check_glibc FOLDER: fails if a program or library in it needs a later one.
check_glibc() {
	local file needed

	while IFS= read -r -d '' file; do
		needed=$({ readelf --version-info "$file" 2>/dev/null || true; } |
			sed -n 's/.*Name: GLIBC_\([0-9.]*\).*/\1/p' | sort -V | tail -n 1)
		printf '%s\n' "$needed" "$OLDEST_GLIBC" | sort -VC ||
			die "${file#"$1"/} needs glibc $needed, which is later than $OLDEST_GLIBC"
	done < <(find "$1" -type f -print0)
}
