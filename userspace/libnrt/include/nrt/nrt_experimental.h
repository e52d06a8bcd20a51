/* SPDX-License-Identifier: MIT */
/* Asking a loaded model about itself, writing to a device address, and simple collectives. */
#ifndef VNEURON_NRT_EXPERIMENTAL_H
#define VNEURON_NRT_EXPERIMENTAL_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

#define NRT_TENSOR_NAME_MAX 256

typedef enum nrt_tensor_usage {
	NRT_TENSOR_USAGE_INPUT = 0,
	NRT_TENSOR_USAGE_OUTPUT = 1
} nrt_tensor_usage_t;

typedef struct nrt_tensor_info {
	char name[NRT_TENSOR_NAME_MAX];
	nrt_tensor_usage_t usage;
	size_t size;	   /* in bytes; dense, in row-major order */
	nrt_dtype_t dtype; /* a bool shows as UINT8 */
	uint32_t *shape;
	uint32_t ndim;
} nrt_tensor_info_t;

/* The inputs and then the outputs, each in the model's order. */
typedef struct nrt_tensor_info_array {
	uint64_t tensor_count;
	__extension__ nrt_tensor_info_t tensor_array[];
} nrt_tensor_info_array_t;

/* The array is a copy, which outlasts the model and the runtime. */
NRT_STATUS nrt_get_model_tensor_info(nrt_model_t *model, nrt_tensor_info_array_t **info);
NRT_STATUS nrt_free_model_tensor_info(nrt_tensor_info_array_t *info);

typedef struct nrt_model_info {
	uint32_t vnc; /* the core of the first replica */
} nrt_model_info_t;

/* Writes at most @size_in bytes, and says how many in *size_out unless that is NULL. */
NRT_STATUS nrt_get_model_info(const nrt_model_t *model, nrt_model_info_t *info, size_t size_in,
			      size_t *size_out);
/* Its replicas. */
NRT_STATUS nrt_get_model_instance_count(nrt_model_t *model, uint32_t *count);

/* @to lies in memory from nrt_tensor_get_va(). The range is not checked. */
NRT_STATUS nrt_memcpy_to_device(void *to, const void *from, size_t size);

/* Of all ranks. Both first do as nrt_build_global_comm(). @output has @size bytes for each rank. */
NRT_STATUS nrt_barrier(int32_t core, uint32_t rank, uint32_t world_size);
NRT_STATUS nrt_all_gather(int32_t core, uint32_t rank, uint32_t world_size, uint32_t size,
			  void *input, void *output);

#ifdef __cplusplus
}
#endif

#endif
