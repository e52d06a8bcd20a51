/* SPDX-License-Identifier: MIT */
/*
 * libvneuron: the runtime of the virtual Inferentia.
 *
 * A function that can fail returns 0, or a negative errno and a message in
 * vneuron_error(). All may be called from any thread. Cores are numbered from 0
 * over the devices that the process can open.
 */
#ifndef VNEURON_H
#define VNEURON_H

#include <stddef.h>
#include <stdint.h>

#include "vneuron_accel.h"

#ifdef __cplusplus
extern "C" {
#endif

struct vneuron;
struct vneuron_model;
struct vneuron_tensor;
struct vneuron_job;

const char *vneuron_version(void);
/* The cause of this thread's last failure, and its remedy, as one line of printable text. */
const char *vneuron_error(void);

/* The machine */

/* Opens every device that the process may use, on the backend that VNEURON_BACKEND picks. */
int vneuron_open(struct vneuron **machine);
/* Stops all work and gives back the cores. Models and tensors may still be freed afterwards. */
void vneuron_close(struct vneuron *machine);

/* "kernel" or "embedded" */
const char *vneuron_backend(const struct vneuron *machine);
unsigned int vneuron_device_count(const struct vneuron *machine);
unsigned int vneuron_core_count(const struct vneuron *machine);

/*
 * Reads up to @capacity records of an &enum vneuron_query_type, and returns how
 * many exist. @device is a position among the open devices.
 */
int vneuron_query(struct vneuron *machine, unsigned int device, unsigned int type, void *records,
		  size_t record_size, unsigned int capacity);

/* Takes all of the cores or none; -EBUSY names who holds them. */
int vneuron_claim(struct vneuron *machine, const unsigned int *cores, unsigned int count);
/* Takes the lowest @count free cores in a row, and says where they start. */
int vneuron_claim_free(struct vneuron *machine, unsigned int count, unsigned int *first);
/* Fails with -EBUSY while the core has models or tensors. */
int vneuron_release(struct vneuron *machine, unsigned int core);

/* Models on a core that has been reset fail with -ECANCELED until they are loaded again. */
int vneuron_reset_core(struct vneuron *machine, unsigned int core);
int vneuron_reset_device(struct vneuron *machine, unsigned int device);

/* Tensors: zeroed memory that the process and the device both reach */

enum vneuron_placement {
	VNEURON_ON_DEVICE = 0,
	VNEURON_ON_HOST = 1, /* in hugepages, as VNEURON_HUGEPAGES allows */
};

/* A model on another device can use the tensor too, at the price of a copy. */
int vneuron_tensor_alloc(struct vneuron *machine, unsigned int core,
			 enum vneuron_placement placement, size_t size,
			 struct vneuron_tensor **tensor);
/* Jobs under way keep the memory until they are waited for. */
void vneuron_tensor_free(struct vneuron_tensor *tensor);
void *vneuron_tensor_data(const struct vneuron_tensor *tensor);
size_t vneuron_tensor_size(const struct vneuron_tensor *tensor);
/* The handle of the buffer that it lies in, as VNEURON_QUERY_BUFFERS lists it. */
uint32_t vneuron_tensor_buffer(const struct vneuron_tensor *tensor);

/* Models */

enum vneuron_direction {
	VNEURON_INPUT = 0,
	VNEURON_OUTPUT = 1,
};

/* An input or output of a model: dense, in row-major order. It lives as long as the model. */
struct vneuron_port {
	const char *name;
	const uint32_t *shape;
	uint64_t size; /* in bytes */
	uint32_t rank;
	uint32_t dtype; /* enum vneuron_dtype */
};

/*
 * Loads the bytes of a .vneff on a claimed core; they may be freed afterwards.
 * -EBADMSG: damaged. -EPROTONOSUPPORT: needs another version. -ENOSPC: the device is full.
 */
int vneuron_model_load(struct vneuron *machine, unsigned int core, const void *vneff, size_t size,
		       struct vneuron_model **model);
void vneuron_model_unload(struct vneuron_model *model);
unsigned int vneuron_model_port_count(const struct vneuron_model *model,
				      enum vneuron_direction direction);
/* NULL past the last. */
const struct vneuron_port *vneuron_model_port(const struct vneuron_model *model,
					      enum vneuron_direction direction, unsigned int index);
/* For later executions; 0 restores the device's default. */
void vneuron_model_set_timeout(struct vneuron_model *model, uint32_t milliseconds);

/* Inference */

#define VNEURON_FOREVER (-1)

/*
 * Queues one execution, with a tensor for each port in order. It fails with
 * -EINVAL for a tensor of the wrong size, and with -EAGAIN if the queue is full.
 */
int vneuron_submit(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		   struct vneuron_tensor *const *outputs, struct vneuron_job **job);

/*
 * Returns -EAGAIN if the job is still under way after @timeout_ns. Anything else
 * ends the job and frees it: -ETIMEDOUT if the execution overran, -ECANCELED
 * after a reset, -ERANGE for an index out of range. @completion is optional.
 *
 * Jobs of a core end in order. Waiting for a later one first makes the waits for
 * all before it free of system calls.
 */
int vneuron_wait(struct vneuron_job *job, int64_t timeout_ns,
		 struct drm_vneuron_completion *completion);

/* Submits, waiting for room if need be, and waits. */
int vneuron_run(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		struct vneuron_tensor *const *outputs, struct drm_vneuron_completion *completion);

#ifdef __cplusplus
}
#endif

#endif
