# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # from common.sh and kernel.sh
# Earlier releases, built from git's history into the cache, for the tests to hold today's against.

# build_release FOLDER COMMIT
build_release() {
	local folder=$1 commit=$2 example

	say "building the release of commit $commit"
	need_build_packages
	mkdir "$folder"/{source,examples}
	git -c "safe.directory=$top" -C "$top" archive "$commit" | tar -x -C "$folder/source"
	quietly meson setup "$folder/build" "$folder/source" --prefix "$folder/prefix" \
		-Dmonitors=false -Ddaemon=false
	quietly meson install -C "$folder/build"
	rm -r "$folder/build"
	# With no run path, so that LD_LIBRARY_PATH alone chooses their libraries.
	for example in "$folder"/source/userspace/examples/*.c; do
		quietly cc "$example" -o "$folder/examples/$(basename "$example" .c)" \
			-I"$folder/prefix/include" -L"$folder/prefix/lib" -Wl,--as-needed -lnrt -lvneuron
	done
}

# need_release COMMIT: prints a folder with its source, its prefix and its built examples.
need_release() {
	fill_cache "$cache/releases/$1" build_release "$1"
	echo "$cache/releases/$1"
}

# build_release_module FOLDER RELEASE
build_release_module() {
	quietly make -C "$2/source" -j"$(nproc)" module BUILD="$1/build" KDIR="$kernel_headers" \
		CONFIG_DEBUG_INFO_BTF_MODULES=
	mv "$1"/build/module/*/vneuron.ko "$1"
	rm -r "$1/build"
}

# need_release_module RELEASE: prints the path of its module for the kernel of need_kernel.
need_release_module() {
	fill_cache "$1/modules/$kernel_release" build_release_module "$1"
	echo "$1/modules/$kernel_release/vneuron.ko"
}
