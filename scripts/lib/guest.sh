# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the settings come from scripts/vm
# The host's half of scripts/vm. It talks to the guest through the files in $run.

MEMORY=3G
BOOT_SECONDS=240
LISTING_SECONDS=30
RED_ZONES='slub_debug=FZP,kmalloc-*'
# Out of tree and unsigned, as vneuron.ko is.
EXPECTED_TAINT=$((1 << 12 | 1 << 13))

make_initramfs() {
	local root=$run/initramfs file
	local modules=$root/lib/modules/$kernel_release

	PATH=$PATH:/usr/sbin:/sbin
	mkdir -p "$root"/{bin,dev,host,memory,root} "$modules"
	cp /bin/busybox "$root/bin"
	cp "$top/scripts/lib/guest-init" "$root/init"
	# Under the build's lock, as another run may be linking it.
	flock "$module_lock" cp "$module_file" "$modules"
	modprobe -C /dev/null -d "$kernel_root" -S "$kernel_release" --show-depends \
		-a virtio_pci 9pnet_virtio 9p overlay drm | sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' | sort -u |
		while read -r file; do
			# Emulated, the guest would take seconds over this.
			xz -dcf "$file" >"$modules/$(basename "$file" .xz)"
		done
	cp "$kernel_root/lib/modules/$kernel_release"/modules.{order,builtin,builtin.modinfo} "$modules"
	depmod -b "$root" "$kernel_release"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$run/initramfs.cpio"
}

# Each of the two ways to boot sets $boot, which is for QEMU, the kernel's $boot_options, and how to $share.
prepare_host_view() {
	local build_options=() machine=()

	boot_options="hugepages=128 printk.devkmsg=on"
	if [[ $series == debug ]]; then
		# KASAN has red zones of its own, and they make stack frames larger. Under it, the
		# usual machine's ACPI takes minutes to route interrupts.
		build_options=(CONFIG_FRAME_WARN=4096) machine=(-machine q35)
	else
		boot_options+=" $RED_ZONES"
	fi
	need_kernel "${series:-6.12}"
	need_packages busybox-static cpio
	build_module "${build_options[@]}"
	make_initramfs
	cp "$top/scripts/lib/guest-main" "$run"
	shares=("$top" "${shares[@]}")
	boot=(-kernel "$kernel_root/boot/vmlinuz-$kernel_release" -initrd "$run/initramfs.cpio"
		-virtfs "$(share_option host /),readonly=on" "${machine[@]}")
	share=share_by_9p
}

prepare_system() {
	local image

	image=$(find "$system/boot" -name "vmlinuz-${series:+$series.}*" 2>/dev/null | sort -V | tail -n 1) || true
	[[ $image ]] || die "$system/boot has no Linux${series:+ $series}; install a kernel there"
	need_packages e2fsprogs
	PATH=$PATH:/usr/sbin:/sbin
	cp "$top/scripts/lib/root-main" "$run"
	cat >"$run/vm.service" <<-END
		[Unit]
		After=multi-user.target
		SuccessAction=poweroff-force
		FailureAction=poweroff-force
		[Service]
		RuntimeDirectory=vm
		RuntimeDirectoryPreserve=yes
		ExecStart=sh -c 'mount -t virtiofs run /run/vm && exec bash /run/vm/root-main'
		StandardError=journal+console
	END
	quietly mke2fs -q -t ext4 -O ^has_journal -d "$system" "$run/disk" 8G
	(cd "$run" && quietly debugfs -w -R 'write vm.service /etc/systemd/system/vm.service' disk)
	boot=(-kernel "$image" -initrd "${image%/*}/initrd.img-${image##*/vmlinuz-}"
		-drive "file=${run//,/,,}/disk,format=raw,if=virtio,cache=unsafe"
		-object "memory-backend-memfd,id=ram,size=$MEMORY,share=on" -numa "node,memdev=ram")
	share=share_by_virtiofs
	boot_options="root=/dev/vda rw fsck.mode=skip systemd.wants=vm.service systemd.show_status=error $RED_ZONES"
}

# Prints the settings that guest-main reads, quoted for bash.
write_job() {
	local folder
	local command=("$@") environment=("PATH=$PATH" "HOME=${HOME:-/root}" "TERM=${TERM:-dumb}" "LANG=${LANG:-C}")

	folder=$(pwd -P)
	declare -p command environment folder limit profile shares
}

# share_option TAG FOLDER
share_option() {
	echo "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap"
}

# share_by_9p TAG FOLDER: adds to QEMU's $arguments, as the next one does.
share_by_9p() {
	arguments+=(-virtfs "$(share_option "$1" "$2")")
}

# Its server needs root, as making a system's disk does, but cloud kernels have nothing else.
share_by_virtiofs() {
	local socket=$run/$1.socket

	rm -f "$socket"
	# It ends when QEMU does.
	/usr/lib/qemu/virtiofsd --socket-path="$socket" -o "source=${2//,/\\,},sandbox=chroot,log_level=err" \
		--rlimit-nofile=0 2>>"$run/servers" &
	servers+=($!)
	until [[ -S $socket ]]; do
		kill -0 $! 2>/dev/null || die "cannot share $2; --root needs root: $(<"$run/servers")"
		sleep 0.05
	done
	arguments+=(-chardev "socket,id=$1,path=${socket//,/,,}" -device "vhost-user-fs-pci,chardev=$1,tag=$1")
}

# start_guest [QEMU ARGUMENT]...
start_guest() {
	local index arguments=(-nodefaults -no-user-config -display none -nic none -no-reboot -smp 2 -m "$MEMORY")
	local options="console=ttyS0 loglevel=5 panic=-1 oops=panic $boot_options"

	# Nested in some hosts, /dev/kvm opens without these flags, and then the guest hangs.
	if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		arguments+=(-accel kvm -cpu host)
	else
		arguments+=(-accel 'tcg,thread=multi' -cpu max)
		# On a busy host the watchdog gives up the TSC, and the kernel then patches code
		# that both CPUs are running. See emulator_spoilt_the_boot().
		options+=" tsc=nowatchdog"
	fi
	"$share" run "$run"
	for index in "${!shares[@]}"; do
		"$share" "share$index" "${shares[index]}"
	done

	touch "$run"/{stdout,stderr,console}
	# These only save time: a busy host fails the timer check, and self-tests are slow.
	options+=" no_timer_check mitigations=off cryptomgr.notests"
	# A script that is killed runs no trap, and its guest would run on for ever.
	setpriv --pdeathsig KILL qemu-system-x86_64 "${arguments[@]}" -serial "file:$run/console" \
		"${boot[@]}" "$@" -append "$options" <&0 2>"$run/qemu" &
	qemu=$!
}

stop_guest() {
	kill ${qemu:+"$qemu"} "${servers[@]}" 2>/dev/null || true
	wait
	qemu='' servers=()
}

# give_up STATUS MESSAGE
give_up() {
	stop_guest
	cat "$run/console" "$run/qemu" | tr -d '\r' >&2
	say "$2"
	exit "$1"
}

give_up_late() {
	local start=$SECONDS

	while [[ ! $system && ! -e $run/threads ]] && ((SECONDS - start < LISTING_SECONDS)); do
		sleep 0.2
	done
	stop_guest
	if [[ -e $run/threads ]]; then
		sed 's/^/still there: /' "$run/threads"
	elif [[ ! $system ]]; then
		echo "the guest did not list its threads, so all of it stands still"
	fi >>"$run/qemu"
	give_up 124 "the command did not end in $limit s; raise --timeout"
}

await_guest() {
	local start=$SECONDS booted=

	tail -c +1 -f -s 0.1 --pid "$qemu" "$run/stdout" &
	tail -c +1 -f -s 0.1 --pid "$qemu" "$run/stderr" >&2 &
	while kill -0 "$qemu" 2>/dev/null; do
		if [[ ! $booted && -e $run/booted ]]; then
			booted=1 start=$SECONDS
		elif [[ ! $booted ]] && ((SECONDS - start > BOOT_SECONDS)); then
			give_up 125 "the guest did not boot in $BOOT_SECONDS s; its log is above"
		elif [[ $booted && $limit ]] && ((SECONDS - start > limit)); then
			give_up_late
		fi
		sleep 0.2
	done
	qemu=
	wait
	servers=()
}

# The kernel patches its code by way of a breakpoint. Now and then one emulated CPU still
# runs into that after the other has removed it.
emulator_spoilt_the_boot() {
	[[ ! -e $run/booted ]] && grep -q 'int3: 0000' "$run/console" && ! grep -q vneuron "$run/console"
}

judge_guest() {
	local status taint

	[[ -e $run/booted ]] || give_up 125 "the guest did not start; its log is above"
	[[ -s $run/result ]] || give_up 125 "the guest stopped before the command's end; its log is above"
	read -r status taint <"$run/result"
	# Stalls and hung tasks leave a trace but no taint.
	if ((taint & ~EXPECTED_TAINT)) || grep -qE 'WARNING: CPU|BUG[: ]|Call Trace:|DMA-API: .*disabling' "$run/console"; then
		give_up 125 "the guest's kernel warned (taint $taint); its log is above"
	fi
	exit "$status"
}
