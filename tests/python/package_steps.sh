# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For test_debs.py, in a booted system that has the packages. The folder holds scripts/install,
# and a repository with a later version. Steps are as in record.sh.
install=(./install --repository "$PWD/repository")
# Its own repository is all that this machine can reach.
rm /etc/apt/sources.list

# as USER COMMAND: with the limits of a login.
as() {
	runuser --login "$1" --command "cd /home/demo && $2"
}

describe_module() {
	echo "$(</sys/module/vneuron/version) $(modinfo -F version vneuron)" \
		"$(</sys/module/vneuron/parameters/profile) $(</proc/sys/vm/nr_hugepages)"
}

# ask_daemon NUMBER
ask_daemon() {
	local cli=(/opt/aws/neuron/bin/neuron-cli -a "unix:/run/neuron.sock$1") model

	model=$("${cli[@]}" load /home/demo/fifty.vneff --timeout 600) &&
		"${cli[@]}" infer "$model" -i /home/demo/x.npy -o "daemon$1.npy" &&
		"${cli[@]}" unload "$model"
}

daemon_pid() {
	systemctl show --value -p MainPID neuron-rtd@nrtd0
}

step booted describe_module
step nodes stat -Lc '%n %G %a' /dev/accel/accel0 /dev/neuron{0..3}
step units systemctl is-enabled neuron-rtd neuron-rtd@nrtd0
step doctor as insider 'vneuron doctor'
step insider as insider 'VNEURON_HUGEPAGES=require vneuron run --verbose fashion.onnx \
	--input image=many.npy --output probabilities=/tmp/many.npy'
cp /tmp/many.npy .
step outsider as outsider 'vneuron run fifty.vneff --input image=x.npy'

for i in 0 1 2 3; do
	echo "{\"name\": \"nrtd$i\", \"server_port\": \"unix:/run/neuron.sock$i\", \"devices\": [$i]}" \
		>/opt/aws/neuron/bin/nrtd$i.json
	step start$i systemctl start neuron-rtd@nrtd$i
	step daemon$i ask_daemon $i
done
step busy as insider 'NEURON_RT_VISIBLE_CORES=4 vneuron run fifty.vneff --input image=x.npy'
systemctl stop neuron-rtd@nrtd{1..3}

step pid-before daemon_pid
step upgrade "${install[@]}"
step pid-after daemon_pid
step upgraded describe_module
rm daemon0.npy
step daemon0-after ask_daemon 0

systemctl stop neuron-rtd@nrtd0
step idle-upgrade "${install[@]}" --profile inf2.xlarge --hugepages 20
step reloaded describe_module

systemctl enable --now neuron-rtd
step purge env DEBIAN_FRONTEND=noninteractive apt-get purge -y 'libvneuron*' 'vneuron-*'
step leftovers find /dev /sys/module /etc/systemd /run/neuron.sock -name '*neuron*'
step daemons pgrep neuron-rtd
