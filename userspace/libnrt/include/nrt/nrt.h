/* SPDX-License-Identifier: MIT */
/*
 * vneuron's libnrt: the interface of the AWS Neuron runtime 2.30, on virtual devices.
 *
 * Every failure writes one line, with its cause and remedy, to standard error.
 */
#ifndef VNEURON_NRT_H
#define VNEURON_NRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nrt_status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define NRT_MAJOR_VERSION 2
#define NRT_MINOR_VERSION 0

typedef struct nrt_model nrt_model_t;
typedef struct nrt_tensor nrt_tensor_t;
typedef void nrt_tensor_set_t;

typedef enum {
	NRT_FRAMEWORK_TYPE_INVALID = 0,
	NRT_FRAMEWORK_TYPE_NO_FW = 1,
	NRT_FRAMEWORK_TYPE_TENSORFLOW = 2,
	NRT_FRAMEWORK_TYPE_PYTORCH = 3,
	NRT_FRAMEWORK_TYPE_MXNET = 4,
	NRT_FRAMEWORK_TYPE_PRECHECK = 5
} nrt_framework_type_t;

/* HOST and VIRTUAL are the same here: host memory, which the device reaches without a copy. */
typedef enum {
	NRT_TENSOR_PLACEMENT_DEVICE = 0,
	NRT_TENSOR_PLACEMENT_HOST = 1,
	NRT_TENSOR_PLACEMENT_VIRTUAL = 2
} nrt_tensor_placement_t;

/* Some bindings read this as text, and need the tag and a literal for each value. */
typedef enum nrt_dtype {
	NRT_DTYPE_UNKNOWN = 0,
	NRT_DTYPE_INVALID = 0,
	NRT_DTYPE_UINT64 = 1,
	NRT_DTYPE_INT8 = 2,
	NRT_DTYPE_UINT8 = 3,
	NRT_DTYPE_INT16 = 4,
	NRT_DTYPE_UINT16 = 5,
	NRT_DTYPE_BFLOAT16 = 6,
	NRT_DTYPE_FLOAT16 = 7,
	NRT_DTYPE_INT32 = 8,
	NRT_DTYPE_UINT32 = 9,
	NRT_DTYPE_FLOAT32 = 10,
	NRT_DTYPE_FP32R = 11,
	NRT_DTYPE_INT64 = 12,
	NRT_DTYPE_FP8_E3 = 13,
	NRT_DTYPE_FP8_E4 = 14,
	NRT_DTYPE_FP8_E5 = 15
} nrt_dtype_t;

/* Takes every core, or none. The arguments only label the caller, and are ignored. */
NRT_STATUS nrt_init(nrt_framework_type_t framework, const char *fw_version,
		    const char *fal_version);
/* Stops all executions, unloads all models and gives back the cores. nrt_init() may follow. */
void nrt_close(void);

/*
 * Loads the bytes of a .vneff, which may be freed afterwards. A model runs on one
 * core: @core, or for -1 the next in turn. @core_count is normally 1 or -1.
 */
NRT_STATUS nrt_load(const void *vneff, size_t size, int32_t core, int32_t core_count,
		    nrt_model_t **model);
/* Executions under way run to their end. */
NRT_STATUS nrt_unload(nrt_model_t *model);

/*
 * Runs the model once and waits for it. The sets hold a tensor of the exact size
 * under each of the model's names. Threads may share a model, but not outputs.
 */
NRT_STATUS nrt_execute(nrt_model_t *model, const nrt_tensor_set_t *inputs,
		       nrt_tensor_set_t *outputs);

/* The memory is zeroed. @core may be -1 for host memory. @name is for messages, or NULL. */
NRT_STATUS nrt_tensor_allocate(nrt_tensor_placement_t placement, int core, size_t size,
			       const char *name, nrt_tensor_t **tensor);
/* Stores NULL in *tensor. Allowed after nrt_close(). */
void nrt_tensor_free(nrt_tensor_t **tensor);
/* @offset counts bytes into the tensor. */
NRT_STATUS nrt_tensor_read(const nrt_tensor_t *tensor, void *buffer, size_t offset, size_t size);
NRT_STATUS nrt_tensor_write(nrt_tensor_t *tensor, const void *buffer, size_t offset, size_t size);

/* A set maps names to tensors. Do not change one while another thread uses it. */
NRT_STATUS nrt_allocate_tensor_set(nrt_tensor_set_t **set);
/* Stores NULL in *set. The tensors are the caller's to free, before or after. */
void nrt_destroy_tensor_set(nrt_tensor_set_t **set);
/* Replaces any tensor that the set has under @name. */
NRT_STATUS nrt_add_tensor_to_tensor_set(nrt_tensor_set_t *set, const char *name,
					nrt_tensor_t *tensor);
/* For an unknown name, returns NRT_FAILURE and leaves *tensor as it is. */
NRT_STATUS nrt_get_tensor_from_tensor_set(nrt_tensor_set_t *set, const char *name,
					  nrt_tensor_t **tensor);

#ifdef __cplusplus
}
#endif

#endif
