# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the settings come from init
# Small images of this machine's files, since the cluster can reach no registry.

# add_programs ROOT FILE...: with the libraries that they need, each where the loader looks first.
add_programs() {
	local root=$1 file

	for file in "${@:2}"; do
		[[ $file == *.so* ]] || cp "$file" "$root/usr/bin"
		[[ $file != *.so* ]] || echo "$file"
		ldd "$file" 2>/dev/null | sed -n 's/.* => \(.*\) (0x.*/\1/p' || true
	done | sort -u | xargs -r -d '\n' cp -Lft "$root/usr/lib/$(uname -m)-linux-gnu"
}

# import_image NAME [FILE]...: BusyBox and glibc, with those programs and libraries. It sleeps.
import_image() (
	local root=/var/lib/image/root busybox=$cache/unpacked/busybox-static/bin/busybox applet loader

	mkdir -p $root/{etc,tmp,"usr/lib/$(uname -m)-linux-gnu",usr/bin} && cd $root/.. || exit
	chmod 1777 $root/tmp
	ln -s usr/bin $root/bin
	loader=$(ldd /bin/sh | grep -o '/[^ ]*/ld-linux[^ ]*')
	cp --parents -L "$loader" $root
	add_programs $root "$busybox" /lib/"$(uname -m)"-linux-gnu/lib{c,m}.so.6 "${@:2}"
	for applet in $("$busybox" --list); do
		[[ -e $root/usr/bin/$applet ]] || ln -s busybox "$root/usr/bin/$applet"
	done

	tar -C $root -cf layer.tar .
	cat >config.json <<-END
		{"architecture": "$(kubectl version --client -o yaml | sed -n 's|.*platform: linux/||p')",
		 "os": "linux", "config": {"Env": ["PATH=/usr/local/bin:/usr/bin"], "Cmd": ["sleep", "inf"]},
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -d ' ' -f 1)"]}}
	END
	echo '[{"Config": "config.json", "RepoTags": ["'"$1"':latest"], "Layers": ["layer.tar"]}]' >manifest.json
	tar -c manifest.json config.json layer.tar | ctr images import -
	rm -r /var/lib/image
)
