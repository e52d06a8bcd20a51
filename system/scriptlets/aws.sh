# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Copied into the scripts of vneuron-aws-compat, for dpkg and for rpm.
aws=/opt/aws/neuron

# Both package managers would overwrite a file that no package owns.
refuse_to_overwrite() {
	for path in "$aws"/bin/nccom-test "$aws"/bin/neuron-* "$aws"/bin/oci_neuron_* "$aws"/lib/libnrt.so* "$aws"/include/nrt; do
		[ -e "$path" ] || [ -L "$path" ] || continue
		case $path in *.json) continue ;; esac
		echo "vneuron-aws-compat: $path belongs to another Neuron installation;" \
			"remove that first, or do without this package" >&2
		return 1
	done
}

# Ray fails to start if this folder is there and has no neuron-ls.
retire_bin() {
	[ -d "$aws/bin" ] && [ ! -e "$aws/bin/neuron-ls" ] || return 0
	rmdir "$aws/bin" 2>/dev/null && return
	# rpm installs what replaces us before it removes us.
	for path in "$aws"/bin/nccom-test "$aws"/bin/neuron-* "$aws"/bin/oci_neuron_*; do
		[ ! -x "$path" ] || return 0
	done
	mv -T --backup=numbered "$aws/bin" "$aws/bin.saved"
	echo "vneuron-aws-compat: the files that you had in $aws/bin are now in $aws/bin.saved"
}
