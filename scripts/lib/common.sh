# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What every script needs: where things are, and installing what is missing.

# Or set -e would not hold within $(...).
shopt -s inherit_errexit

top=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cache=${VNEURON_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vneuron}

# Left alone, these libraries report their use to their makers.
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints the comment at the head of the calling script.
usage() {
	sed -n '3,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# Shows a command's output only if it fails.
quietly() {
	local output

	output=$("$@" 2>&1) && return
	printf '%s\n' "$output" >&2
	die "this failed: $*"
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "this needs root, and there is no sudo. As root, run: $*"
		sudo "$@"
	fi
}

refresh_package_lists() {
	[[ -n ${package_lists_fresh-} ]] || as_root apt-get update -qq >&2 ||
		say "some package lists could not be refreshed; going on with the rest"
	package_lists_fresh=1
}

need_packages() {
	local package missing=()

	if ! command -v apt-get >/dev/null; then
		say "no apt here; assuming that the equivalents of these are installed: $*"
		return
	fi
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0

	say "installing with apt: ${missing[*]}"
	refresh_package_lists
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
	need_packages gcc libc6-dev make meson ninja-build pkg-config libdrm-dev libkmod-dev \
		libjansson-dev libprotobuf-c-dev protobuf-c-compiler libxxhash-dev libzip-dev \
		libmicrohttpd-dev libncurses-dev libpcre2-dev libnghttp2-dev libevent-dev \
		libmount-dev libsystemd-dev libfabric-dev help2man
}

# unpack_packages FOLDER PACKAGE...
unpack_packages() {
	local folder=$1 deb

	refresh_package_lists
	(cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}" >&2) ||
		die "cannot download ${*:2}"
	for deb in "$folder"/*.deb; do
		dpkg-deb -x "$deb" "$folder"
		rm "$deb"
	done
}

# fill_cache FOLDER COMMAND...: unless FOLDER is there, has COMMAND fill the folder that it
# gets as its first argument. That then becomes FOLDER, whole or not at all.
fill_cache() (
	local root=$1 filling

	[[ ! -d $root ]] || return 0
	mkdir -p "${root%/*}"
	filling=$(mktemp -d "$root.XXXXXX")
	trap 'rm -rf "$filling"' EXIT
	chmod 755 "$filling"
	"$2" "$filling" "${@:3}"
	# Another run may have got there first.
	mv -T "$filling" "$root" 2>/dev/null || [[ -d $root ]]
)

# unpacked PACKAGE: prints the folder that holds its files. To install a server would start it.
unpacked() {
	local root=$cache/unpacked/$1

	[[ -d $root ]] || say "unpacking Debian's $1 into $root"
	fill_cache "$root" unpack_packages "$1"
	echo "$root"
}

# need_conda NAME PACKAGE...: keeps $cache/NAME in step with that list from conda-forge.
need_conda() {
	local prefix=$cache/$1 packages=("${@:2}")

	[[ $(cat "$prefix/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
	command -v micromamba >/dev/null || die "${packages[*]} come from conda-forge; install micromamba"
	say "installing with micromamba into $prefix: ${packages[*]}"
	rm -rf "$prefix"
	quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
		"${packages[@]}"
	echo "${packages[*]}" >"$prefix/packages"
}

# Later releases refuse cgroup v1, and then Debian 12's containerd.
need_kubernetes() {
	need_conda kubernetes etcd kubernetes-{client,node,server}=1.34 kubernetes-helm
}

# need_venv NAME REQUIREMENTS: keeps $cache/venv-NAME in step with that file.
need_venv() (
	local venv=$cache/venv-$1 requirements=$2

	cmp -s "$requirements" "$venv/requirements.txt" && return
	# Another run may be filling it.
	mkdir -p "$cache"
	exec 9>"$venv.lock"
	flock 9
	cmp -s "$requirements" "$venv/requirements.txt" && return
	need_packages python3 python3-venv
	say "installing ${requirements#"$top"/} with pip into $venv"
	# Isolated, or pip would leave out whatever the caller has on PYTHONPATH today.
	/usr/bin/python3 -I -m venv "$venv"
	"$venv/bin/python" -I -m pip install -q -r "$requirements" >&2
	cp "$requirements" "$venv/requirements.txt"
)
