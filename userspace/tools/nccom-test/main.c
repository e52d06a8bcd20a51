// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tools/nccom-test/nccom.h"

static int run(int argc, char **argv)
{
	/* Reading the options reorders them. */
	char **original = calloc(argc + 1, sizeof(*original));
	struct test test = {};
	int err;

	if (!original)
		return vn_out_of_memory();
	for (int i = 0; i < argc; i++)
		original[i] = argv[i];
	err = read_test(&test, argc, argv) ?: launch(&test, original);
	free(test.hosts);
	free(original);
	return err;
}

static const struct command nccom_test = {
	.name = "nccom-test",
	.help = "Usage: nccom-test -r RANKS [OPTION]... OPERATION\n\n"
		"Times a collective, with a process and a core for each rank. The operations are\n"
		"all_reduce (allr), all_gather (allg), reduce_scatter (redsct), alltoall, sendrecv,\n"
		"permute and barrier. A size may end in K, M or G, which are powers of two.\n\n"
		"  -r, --nworkers N            ranks in all\n"
		"  -b, --minbytes SIZE         the least size (default 32M)\n"
		"  -e, --maxbytes SIZE         the greatest (default 32M, or else the least)\n"
		"  -i, --stepbytes SIZE        from one to the next (default a tenth of the range)\n"
		"  -f, --stepfactor N          or else the factor between them\n"
		"  -n, --iters N               timed runs of each size (default 20)\n"
		"  -w, --warmup_iters N        runs before those (default 5)\n"
		"  -d, --datatype TYPE         uint8 (default), int8, fp8, uint16, int16, fp16, bf16,\n"
		"                              uint32, int32 or fp32\n"
		"  -c, --check [DATA]          check the results, of random (default) or all_ones\n"
		"  --seed N                    for those random data\n"
		"  -t, --stats NAME...         avg (default), min, max, or a percentile such as p99\n"
		"  --report-to-json-file FILE  write the results there too\n"
		"  --show-algorithm            add a column for that\n"
		"  --show-input-output-size    add a column for each\n"
		"  --non-interactive           changes nothing, as there is no progress to hide\n\n"
		"On several nodes:\n"
		"  -N, --nnodes N              how many, with equal shares of the ranks\n"
		"  -S, --slurm-mode            those of this Slurm job, through srun\n"
		"  -s, --hosts HOST...         these, through mpirun\n"
		"  --hosts-file FILE           likewise, with one on each line\n"
		"  --node-rank N               only this node's ranks, given NEURON_RT_ROOT_COMM_ID\n\n"
		"Example: nccom-test -r 2 -b 1K -e 1M -f 4 -d fp32 --check allr\n",
	.run = run,
};

int main(int argc, char **argv)
{
	return command_main(nccom_test.name, &nccom_test, argc, argv);
}
