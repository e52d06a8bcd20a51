/* SPDX-License-Identifier: MIT */
/* What a job's ranks do together. vneuron.h has the functions. */
#ifndef VNEURON_COLLECTIVE_H
#define VNEURON_COLLECTIVE_H

#include <stdint.h>

#define VNEURON_MAX_RANKS 1024
#define VNEURON_NO_RANK 0xffffffffU

/* A block is `count` elements, and N the number of ranks in the group. */
enum vneuron_collective_kind {
	VNEURON_BARRIER = 0,
	VNEURON_ALL_REDUCE = 1,	    /* a block in, a block out */
	VNEURON_ALL_GATHER = 2,	    /* a block in, N out */
	VNEURON_REDUCE_SCATTER = 3, /* N in, one out */
	VNEURON_ALL_TO_ALL = 4,	    /* N in, N out */
	VNEURON_SEND_RECEIVE = 5,   /* a block to one rank, and a block from one */
};

/* What ranks can exchange beside the types of &enum vneuron_dtype. */
enum vneuron_host_dtype {
	VNEURON_HOST_INT16 = 64,
	VNEURON_HOST_UINT16 = 65,
	VNEURON_HOST_UINT32 = 66,
	VNEURON_HOST_UINT64 = 67,
	VNEURON_HOST_FLOAT8 = 68, /* which cannot be reduced */
};

/*
 * Each rank of the group gives the same, but for its memory and its partners. The input may
 * overlap the output if their blocks line up.
 */
struct vneuron_collective {
	uint32_t kind;
	uint32_t dtype;
	uint64_t count;
	const void *input;
	void *output;
	uint32_t function;     /* of a reduction: VNEURON_FN_ADD, _MIN or _MAX */
	uint32_t group_size;   /* 0 for the whole world */
	const uint32_t *group; /* in the order of blocks and terms; NULL for the first ranks */
	uint32_t to; /* for VNEURON_SEND_RECEIVE: ranks of the world, or VNEURON_NO_RANK */
	uint32_t from;
	uint32_t timeout_ms; /* without a word from a rank; 0 for the device's default */
	uint32_t pad;
};

/* Rank 0 lets go of its port once all have joined, and waits for it while it is in use. */
#define VNEURON_SHARE_PORT (1U << 0)

/* One rank of a job. */
struct vneuron_rank {
	uint32_t rank;
	uint32_t world_size;
	const char *root; /* HOST:PORT, where rank 0 listens. NULL for NEURON_RT_ROOT_COMM_ID */
	const char *job;  /* tells it from others there. NULL for VNEURON_JOB, or else Slurm's id */
	void (*warn)(const char *message); /* optional: hears whom it is waiting for */
	uint32_t flags;
	uint32_t pad;
};

#endif
