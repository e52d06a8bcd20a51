// SPDX-License-Identifier: MIT
/* Usage: mpi_sums BYTES RUNS. Prints the mean microseconds of an all-reduce. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
	long size = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	long runs = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	char *input = malloc(size), *output = malloc(size);
	double start = 0;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (!runs || !input || !output)
		MPI_Abort(MPI_COMM_WORLD, 1);
	/* Or else all its pages would be one. */
	memset(input, 0x3f, size);
	for (long run = -(runs / 4 + 1); run < runs; run++) {
		if (!run) {
			MPI_Barrier(MPI_COMM_WORLD);
			start = MPI_Wtime();
		}
		MPI_Allreduce(input, output, (int)(size / 4), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
	}
	if (!rank)
		printf("%f\n", (MPI_Wtime() - start) / (double)runs * 1e6);
	free(input);
	free(output);
	return MPI_Finalize();
}
