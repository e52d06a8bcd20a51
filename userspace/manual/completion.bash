# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for every command. The words come from its --help, so that the two cannot differ.

_vneuron() {
	local command=("${1/#\~/$HOME}") word=$2 words='' has_subcommands=

	[[ ${1##*/} != vneuron && ${1##*/} != neuron-cli ]] || has_subcommands=1
	if [[ $has_subcommands ]] && ((COMP_CWORD > 1)); then
		command+=("${COMP_WORDS[1]}")
	fi

	if [[ $word == -* ]]; then
		words="--help --version $("${command[@]}" --help 2>/dev/null |
			grep -E '^(Usage:| )' | grep -oE -- '--[a-z][a-z_-]*')"
	elif [[ $has_subcommands ]] && ((COMP_CWORD == 1)); then
		words=$("${command[@]}" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
	elif [[ ${command[1]-} == fault ]] && ((COMP_CWORD == 2)); then
		words='add list clear'
	elif [[ ${command[1]-} == fault && $3 == add ]]; then
		words=$("${command[@]}" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
	elif [[ ${command[1]-} == generate ]] && ((COMP_CWORD == 2)); then
		words='cdi slurm'
	elif [[ $3 == --precision ]]; then
		words='fp32 bf16 fp16 int8'
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word" | sort -u)
}

complete -o default -F _vneuron vneuron vneuron-runc nccom-test neuron-{cli,device-plugin,ls,monitor,rtd,top}
