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

#ifdef __cplusplus
}
#endif

#endif
