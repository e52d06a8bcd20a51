/* SPDX-License-Identifier: MIT */
/* What a framework needs beyond AWS's interface. A program that calls these runs only here. */
#ifndef VNEURON_NRT_VNEURON_H
#define VNEURON_NRT_VNEURON_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The cause of this thread's last failure, and its remedy, as they were logged. */
const char *nrt_vneuron_error(void);

/*
 * nrt_load() on one core, from a regular file that is read straight into device memory. A *core
 * of -1 becomes the one that was chosen. @lender is NULL, or for a model that was compiled with
 * --borrow, the one that it borrows from; *core must then be that one's.
 */
NRT_STATUS nrt_vneuron_load_file(int fd, int32_t *core, const nrt_model_t *lender,
				 nrt_model_t **model);

/* A whole state, by the name of its input, between two executions. */
NRT_STATUS nrt_vneuron_state_read(nrt_model_t *model, const char *name, void *data, size_t size);
NRT_STATUS nrt_vneuron_state_write(nrt_model_t *model, const char *name, const void *data,
				   size_t size);
/* Frees all of it, before the first execution. Only nrt_vneuron_execute_at() runs it then. */
NRT_STATUS nrt_vneuron_state_drop(nrt_model_t *model);

/* Bytes of a tensor, as many as the model needs there. */
typedef struct nrt_vneuron_place {
	const nrt_tensor_t *tensor;
	size_t offset;
} nrt_vneuron_place_t;

/*
 * nrt_execute() for a model of one bucket on one core. The @count places are for its inputs, its
 * outputs and its states, in that order. A state is read and renewed in its place.
 */
NRT_STATUS nrt_vneuron_execute_at(nrt_model_t *model, const nrt_vneuron_place_t *places,
				  size_t count);

/*
 * Any collective of vneuron/vneuron_collective.h, in this thread. As nrt_barrier() does, it first
 * makes the core that rank. NEURON_RT_EXEC_TIMEOUT overrules its timeout.
 */
struct vneuron_collective;
NRT_STATUS nrt_vneuron_collective(int32_t core, uint32_t rank, uint32_t world_size,
				  const struct vneuron_collective *collective);

#ifdef __cplusplus
}
#endif

#endif
