#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: sbatch [--nodes N] job.sbatch MODEL INPUT.npy
#
# Runs the model once on each node, and leaves each answer in NODE.npy.
#SBATCH --job-name=vneuron
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:neuron:1

# shellcheck disable=SC2016 # for each task's shell to expand
srun sh -ec '
	echo "$SLURMD_NODENAME has the cores $NEURON_RT_VISIBLE_CORES"
	vneuron run "$1" --input "$2" --output "$SLURMD_NODENAME.npy"
' task "$@"
