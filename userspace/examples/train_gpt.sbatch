#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: sbatch train_gpt.sbatch train_gpt.py TEXT [OPTION]...
#
# Trains with one rank on each node. If a node breaks, it drains that one and queues the job
# again, which then goes on from its checkpoint on the others.
#SBATCH --job-name=gpt
#SBATCH --nodes=15-16
#SBATCH --gres=gpu:neuron:1
#SBATCH --requeue
#SBATCH --output=gpt.log
#SBATCH --open-mode=append
# shellcheck disable=SC2016 # for each task's shell to expand

FIRST_NODE=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export FIRST_NODE OMP_NUM_THREADS=1

srun --ntasks-per-node=1 --label sh -c '
	exec python -m torch.distributed.run --nproc-per-node 1 --nnodes "$SLURM_NNODES" \
		--node-rank "$SLURM_NODEID" --master-addr "$FIRST_NODE" --master-port 29500 "$@"
' torchrun "$@" && exit

# A fault of the script's own would only come again.
broken=$(srun --ntasks-per-node=1 sh -c 'vneuron doctor >/dev/null 2>&1 || echo "$SLURMD_NODENAME"')
[ -n "$broken" ] || exit 1
for node in $broken; do
	echo "$node is broken; draining it"
	scontrol update NodeName="$node" State=DRAIN Reason="vneuron doctor has failed"
done
scontrol requeue "$SLURM_JOB_ID"
