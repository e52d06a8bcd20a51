# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2016 # other shells expand what is in quotes
# For test_guest_tenants.py, in a booted inf2.24xlarge with the packages, Podman, Docker and
# Slurm. The files named page-* are from the docs. Steps are as in record.sh.
each_core=(/tenants/each_core /tenants/one.vneff /tenants/one.raw)
# Nobody but root can make files in the shared folder.
mkdir -m 777 /tenants && cp each_core one.* /tenants

# An image with a shell and glibc, and nothing else.
make_images() {
	mkdir -p /image/{bin,lib64,lib/x86_64-linux-gnu} && cd /image &&
		cp /bin/busybox bin && ln -s busybox bin/sh && cp /lib64/* lib64 &&
		cp /lib/x86_64-linux-gnu/lib{c,m}.so.6 lib/x86_64-linux-gnu && import bare &&
		ldd /usr/bin/neuron-ls | grep -o '/[^ ]*' | xargs cp -n --parents -t . &&
		cp /usr/bin/neuron-ls bin && import equipped
}

import() {
	tar -cf /image.tar . && podman import /image.tar "$1" && docker import /image.tar "$1"
}

# page NAME IMAGE
page() {
	step "$1" env image="$2" sh -e "page-$1"
}

await() {
	timeout 600 sh -c 'for file; do until [ -e "$file" ]; do sleep 1; done; done' await "$@"
}

contained() {
	podman run --rm --user 1000 --volume /tenants:/tenants "$@"
}

# wrapped DEVICES ARGUMENT...
wrapped() {
	podman --runtime /opt/aws/neuron/bin/oci_neuron_hook_wrapper.sh run --rm --user 1000 \
		--volume /tenants:/tenants --env "AWS_NEURON_VISIBLE_DEVICES=$1" "${@:2}"
}

# Each engine's network would need more of the kernel than the test does.
printf '[containers]\nnetns = "none"\n' >/etc/containers/containers.conf
cp page-daemon.json /etc/docker/daemon.json
echo 'DOCKER_OPTS="--bridge=none --iptables=false"' >/etc/default/docker
step docker-start systemctl start docker
step images eval '(make_images)'

page cdi bare
page podman-variable bare
page docker-variable bare
page plain equipped

# The first also has the second's node, without the right to it.
touch /tenants/gate
cp -a /dev/accel/accel2 /tenants/other && chmod 666 /tenants/other
contained --name first --device aws.amazon.com/neuron=0 bare "${each_core[@]}" /tenants/first /tenants/gate &
wrapped 2 --name second bare "${each_core[@]}" /tenants/second /tenants/gate &
step both await /tenants/first /tenants/second
step status vneuron status --json
step first-sees podman exec first neuron-ls --json-output
step second-sees podman exec second neuron-ls --json-output
step first-opens podman exec first sh -c ': </tenants/other'
cp -a --remove-destination /dev/accel/accel0 /tenants/other && chmod 666 /tenants/other
step second-opens podman exec second sh -c ': </tenants/other'
step own-opens podman exec first sh -c ': </tenants/other'
rm /tenants/gate
wait

step gap wrapped 1,4 bare "${each_core[@]}" /tenants/gap
step all wrapped ALL bare sh -c 'for t in vneuron neuron-top neuron-monitor; do $t --version; done; neuron-ls -j'
step none podman run --rm equipped neuron-ls
step unlimited docker run --rm --runtime oci-neuron --ulimit memlock=-1 \
	-e AWS_NEURON_VISIBLE_DEVICES=3 -e 'TEXT="\u0000 18446744073709551615' bare \
	sh -c 'ulimit -l; echo "$TEXT" /dev/neuron*'
step absent docker run --rm --runtime oci-neuron -e AWS_NEURON_VISIBLE_DEVICES=1,6 bare sh
step rootless runuser --login insider --command 'podman import -q /image.tar equipped >&2 &&
	podman --runtime crun run --rm --group-add keep-groups --device aws.amazon.com/neuron=5 equipped neuron-ls -j'
systemctl stop docker.socket docker containerd

as_job() {
	runuser --user insider -- srun --immediate=120 --chdir /tenants "$@"
}

ip address add 127.0.0.2/8 dev lo
hostname node && echo '127.0.0.1 localhost node' >/etc/hosts
cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=node
SlurmUser=slurm
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
StateSaveLocation=/var/lib/slurm/slurmctld
MessageTimeout=100
PartitionName=all Nodes=ALL Default=YES
END
page slurm ''
touch /tenants/gate
as_job --gres=gpu:neuron:1 "${each_core[@]}" /tenants/neighbour /tenants/gate &
step neighbour await /tenants/neighbour
step job-cores as_job --gres=gpu:neuron:2 printenv NEURON_RT_VISIBLE_CORES SLURM_STEP_GPUS
step job-opens as_job --gres=gpu:neuron:2 sh -c 'for n in /dev/neuron?; do head -c0 $n && echo $n; done; true'
step job as_job --gres=gpu:neuron:2 "${each_core[@]}" /tenants/job
step job-without as_job vneuron status
step job-opens-drm as_job --gres=gpu:neuron:2 sh -c 'for n in /dev/accel/*; do head -c0 $n && echo $n; done; true'
rm /tenants/gate
wait
# As release 0.1 wrote them, for DRM's nodes alone.
sed -i 's|MultipleFiles=[^,]*,|File=|; /^nodes=/s|/dev/neuron|/dev/accel/accel|g' /etc/slurm/{gres.conf,*prolog*}
systemctl restart slurmctld slurmd
step job-of-0.1 as_job --quiet --gres=gpu:neuron:2 sh -c 'neuron-ls -j | grep -c neuron_device; echo $NEURON_RT_VISIBLE_CORES'
step slurm-log journalctl --no-pager -u slurmd -u slurmctld
cp /tenants/{first,second,gap,neighbour,job} .
