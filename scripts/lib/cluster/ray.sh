# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the settings come from init
# Starts Ray, with each of its calls to the outside turned off as docs/ray.md lists them.

# Ray looks for neuron-ls at AWS's path alone. The rest of /opt stays as it is.
provide_aws_path() {
	local entry

	mkdir /run/opt
	for entry in /opt/*/; do
		[[ -d $entry && $entry != /opt/aws/ ]] || continue
		mkdir "/run$entry"
		mount --rbind "$entry" "/run$entry"
	done
	mkdir -p /run/opt/aws
	ln -s "$prefix" /run/opt/aws/neuron
	mount --rbind /run/opt /opt
}

provide_python_package() {
	mkdir "$machine/python"
	cp -r "$top/userspace/python/vneuron" "$machine/python"
	ln -s "$prefix"/{bin,lib} "$machine/python/vneuron"
	setting PYTHONPATH "$machine/python${PYTHONPATH:+:$PYTHONPATH}"
	setting VNEURON_CACHE "$cache"
}

provide_aws_path
provide_python_package
setting RAY_USAGE_STATS_ENABLED 0
setting RAY_USAGE_STATS_REPORT_URL http://127.0.0.1:9
setting RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER 0
setting RAY_OVERRIDE_RESOURCES '{"TPU": 0}'
setting RAY_TMPDIR "$machine"
# Only what is inside can connect.
setting RAY_AUTH_MODE disabled
echo '{}' >"$machine/ray_bootstrap_config.yaml"

mkfifo "$machine/address"
HOME=$machine python "$top/scripts/lib/cluster/ray_nodes.py" "$nodes" 3>"$machine/address" &
read -r address <"$machine/address"
setting RAY_ADDRESS "$address"
