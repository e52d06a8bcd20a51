# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the settings come from init
# Starts Slurm: one slurmd for each node, told apart by their ports.

cores=$(neuron-ls --json-output | awk '/"nc_count"/ { sum += $2 } END { print sum }')
names="node[1-$nodes]"
vneuron generate slurm --output "$machine" --nodes "$names" --cpus "$cores"

# A task has the environment of whoever submitted it, which may name another node's machine.
cat >"$machine/node-prolog" <<END
#!/bin/sh
echo export VNEURON_BACKEND=embedded
echo "export VNEURON_STATE_DIR=/run/cluster/nodes/\$SLURMD_NODENAME"
exec $machine/task-prolog
END
chmod +x "$machine/node-prolog"

sed -i "/^NodeName/ s/\$/ NodeHostname=cluster Port=[17001-$((17000 + nodes))]/" "$machine/nodes.conf"
cat >"$machine/slurm.conf" <<END
ClusterName=vneuron
SlurmctldHost=cluster
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=$machine/state
SlurmdSpoolDir=$machine/spool-%n
SlurmctldPidFile=$machine/slurmctld.pid
SlurmdPidFile=$machine/%n.pid
SlurmctldLogFile=$machine/slurmctld.log
SlurmdLogFile=$machine/%n.log
SlurmdParameters=config_overrides
# A job that is queued again waits so long, and by default for two minutes.
AuthInfo=cred_expire=30
SchedulerParameters=batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog=$machine/node-prolog
MailProg=/bin/true
Include $machine/nodes.conf
PartitionName=neuron Nodes=ALL Default=YES
END
setting SLURM_CONF "$machine/slurm.conf"

mkdir /run/munge
mungekey --create --keyfile "$machine/munge.key"
munged --force --key-file "$machine/munge.key" --log-file "$machine/munged.log" \
	--pid-file /run/munge/pid --seed-file /run/munge/seed
# Debian's have a suffix, and Slurm goes by its programs' names.
for name in slurmctld slurmd slurmstepd; do
	ln -s "$(command -v $name-wlm)" "$machine/$name"
done
"$machine/slurmctld"
for ((number = 1; number <= nodes; number++)); do
	"$machine/slurmd" -N "node$number" -d "$machine/slurmstepd"
done
until [[ $(sinfo --noheader --format '%t %D') == "idle $nodes" ]]; do
	sleep 0.2
done
