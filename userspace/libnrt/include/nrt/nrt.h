/* SPDX-License-Identifier: MIT */
/*
 * vneuron's libnrt: the interface of the AWS Neuron runtime 2.30, on virtual devices.
 *
 * Every failure logs one line with its cause and remedy, by default to standard error.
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

typedef enum nrt_op_type {
	NRT_OP_ADD = 0,
	NRT_OP_FMA = 1, /* not supported */
	NRT_OP_MAX = 2,
	NRT_OP_MIN = 3,
	NRT_OP_INVALID = 15
} nrt_op_type_t;

typedef enum nrt_cc_op_type {
	NRT_CC_ALLGATHER = 0,
	NRT_CC_ALLREDUCE = 1,
	NRT_CC_REDUCESCATTER = 2
} nrt_cc_op_type_t;

/* A group of ranks, as one of them sees it. */
typedef struct nrt_cc_comm {
	uint32_t *replica_group;
	uint32_t rank;		/* its place in that */
	uint32_t rank_n;	/* the group's size */
	uint32_t ctx_device_id; /* its rank in the job */
	uint32_t ctx_device_count;
	uint32_t vnc;
} nrt_cc_comm_t;

typedef struct nrt_tensor_list {
	nrt_tensor_t **tensors;
	size_t num_tensors;
} nrt_tensor_list_t;

typedef struct nrt_cc_context nrt_cc_context_t;

/* Programs name all of these; vneuron has the families of its profiles. */
enum {
	NRT_INSTANCE_UNKNOWN = 0,
	NRT_INSTANCE_INF1 = 1,
	NRT_INSTANCE_TRN1 = 2,
	NRT_INSTANCE_TRN1N = 3,
	NRT_INSTANCE_INF2 = 4,
	NRT_INSTANCE_TRN2 = 5,
	NRT_INSTANCE_TRN2N = 6,
	NRT_INSTANCE_INF2E = 7,
	NRT_INSTANCE_TRN2P = 8,
	NRT_INSTANCE_TRN2U = 9,
	NRT_INSTANCE_TRN2E = 10,
	NRT_INSTANCE_TRN2EU = 11,
	NRT_INSTANCE_TRN2AC = 12,
	NRT_INSTANCE_TRN2UAC = 13,
	NRT_INSTANCE_TRN3 = 14,
	NRT_INSTANCE_TRN3PDS98 = 15
};

enum {
	NRT_INSTANCE_SIZE_1XL = 0,
	NRT_INSTANCE_SIZE_2XL = 1,
	NRT_INSTANCE_SIZE_4XL = 2,
	NRT_INSTANCE_SIZE_6XL = 3,
	NRT_INSTANCE_SIZE_8XL = 4,
	NRT_INSTANCE_SIZE_24XL = 5,
	NRT_INSTANCE_SIZE_32XL = 6,
	NRT_INSTANCE_SIZE_48XL = 7,
	NRT_INSTANCE_SIZE_3XL = 8,
	NRT_INSTANCE_SIZE_UNKNOWN = 9,
	NRT_INSTANCE_SIZE_NUM = 9
};

typedef struct nrt_instance_info {
	uint32_t family;	 /* NRT_INSTANCE_* */
	uint32_t size;		 /* NRT_INSTANCE_SIZE_* */
	char arch_name[16];	 /* such as "inf2" or "trn1" */
	char device_revision[8]; /* "virtual" */
} nrt_instance_info_t;

typedef struct nrt_vnc_memory_stats {
	size_t bytes_used;  /* on the core */
	size_t bytes_limit; /* of its device, which the device's other cores share */
} nrt_vnc_memory_stats_t;

/*
 * Takes the cores that NEURON_RT_VISIBLE_CORES or NEURON_RT_NUM_CORES asks for, or
 * else every core: all of them or none. Other calls number them from 0. The
 * arguments only label the caller, and are ignored.
 */
NRT_STATUS nrt_init(nrt_framework_type_t framework, const char *fw_version,
		    const char *fal_version);
/* Stops all executions, unloads all models and gives back the cores. nrt_init() may follow. */
void nrt_close(void);

/* The next five need no nrt_init(). The counts are of logical cores, whether nc or vnc. */
NRT_STATUS nrt_get_total_nc_count(uint32_t *count);
NRT_STATUS nrt_get_total_vnc_count(uint32_t *count);
/* The cores that the process holds, or that nrt_init() would ask for. */
NRT_STATUS nrt_get_visible_nc_count(uint32_t *count);
NRT_STATUS nrt_get_visible_vnc_count(uint32_t *count);
/* Writes at most @size bytes. */
NRT_STATUS nrt_get_instance_info(nrt_instance_info_t *info, size_t size);

/* Writes at most @size_in bytes, and says how many in *size_out unless that is NULL. */
NRT_STATUS nrt_get_vnc_memory_stats(uint32_t core, nrt_vnc_memory_stats_t *stats, size_t size_in,
				    size_t *size_out);

/*
 * Loads the bytes of a .vneff, which may be freed afterwards, on @core_count cores
 * from @core: a replica on each, or on each N if it was compiled with --cores N. A count of
 * -1 means one replica, and a core of -1 the cores that have the fewest models.
 */
NRT_STATUS nrt_load(const void *vneff, size_t size, int32_t core, int32_t core_count,
		    nrt_model_t **model);
/*
 * Loads a model whose collectives are among @world_size ranks. Unless the core is a rank already,
 * it first does as nrt_build_global_comm().
 */
NRT_STATUS nrt_load_collectives(const void *vneff, size_t size, int32_t core, int32_t core_count,
				uint32_t rank, uint32_t world_size, nrt_model_t **model);
/*
 * Makes a core one rank of a job, until nrt_close(), and waits for all the others. They meet at
 * NEURON_RT_ROOT_COMM_ID. A core of -1 is the one that is @rank already, or the first that is none.
 */
NRT_STATUS nrt_build_global_comm(int32_t core, uint32_t rank, uint32_t world_size);
NRT_STATUS nrt_cc_global_comm_init(uint32_t core, uint32_t rank, uint32_t world_size);
/* A core has one stream of collectives, so this takes 0 and 1. */
NRT_STATUS nrt_cc_create_stream(uint32_t stream);
/* The cores that the model's replicas take together. */
NRT_STATUS nrt_get_model_nc_count(const nrt_model_t *model, uint32_t *count);
NRT_STATUS nrt_get_model_vnc_count(const nrt_model_t *model, uint32_t *count);
/* Executions under way run to their end. */
NRT_STATUS nrt_unload(nrt_model_t *model);

/*
 * Runs the model once and waits for it. The sets hold a tensor of the exact size
 * under each of the model's names. Threads may share a model, but not outputs.
 */
NRT_STATUS nrt_execute(nrt_model_t *model, const nrt_tensor_set_t *inputs,
		       nrt_tensor_set_t *outputs);
/* The same @count times, which above 1 needs a model with state. */
NRT_STATUS nrt_execute_repeat(nrt_model_t *model, const nrt_tensor_set_t *inputs,
			      nrt_tensor_set_t *outputs, int count);

/* The memory is zeroed. @core may be -1 for host memory. @name is for messages, or NULL. */
NRT_STATUS nrt_tensor_allocate(nrt_tensor_placement_t placement, int core, size_t size,
			       const char *name, nrt_tensor_t **tensor);
/* A view of part of @whole. The memory lasts until both are freed. */
NRT_STATUS nrt_tensor_allocate_slice(const nrt_tensor_t *whole, size_t offset, size_t size,
				     const char *name, nrt_tensor_t **tensor);
/* A tensor with no memory, until a buffer is attached. */
NRT_STATUS nrt_tensor_allocate_empty(const char *name, nrt_tensor_t **tensor);
/* Replaces the tensor's memory with @buffer, which stays the caller's and must outlive its use. */
NRT_STATUS nrt_tensor_attach_buffer(nrt_tensor_t *tensor, void *buffer, size_t size);
size_t nrt_tensor_get_size(const nrt_tensor_t *tensor);
/* Where the bytes are, in any placement, until the tensor is freed or nrt_close(). Or NULL. */
void *nrt_tensor_get_va(const nrt_tensor_t *tensor);
/* Stores NULL in *tensor. Allowed after nrt_close(). */
void nrt_tensor_free(nrt_tensor_t **tensor);
/* @offset counts bytes into the tensor. */
NRT_STATUS nrt_tensor_read(const nrt_tensor_t *tensor, void *buffer, size_t offset, size_t size);
NRT_STATUS nrt_tensor_write(nrt_tensor_t *tensor, const void *buffer, size_t offset, size_t size);
NRT_STATUS nrt_tensor_memset(nrt_tensor_t *tensor, uint64_t offset, int value, size_t size);
/* Two device tensors must lie in one memory bank, as those of one core do. */
NRT_STATUS nrt_tensor_copy(const nrt_tensor_t *source, size_t source_offset, nrt_tensor_t *target,
			   size_t target_offset, size_t size);
/* Not supported. */
NRT_STATUS nrt_get_dmabuf_fd(uint64_t address, uint64_t size, int *fd);

typedef struct nrt_tensor_batch_op {
	uint64_t offset; /* into the tensor */
	uint64_t size;
	void *buffer;
} nrt_tensor_batch_op_t;

typedef struct nrt_tensor_batch {
	const nrt_tensor_t *tensor;
	const nrt_tensor_batch_op_t *ops;
	uint32_t num_ops;
} nrt_tensor_batch_t;

/* Many reads or writes, in order. If one is not valid, none is done. @unsafe has no effect. */
NRT_STATUS nrt_tensor_read_batch(const nrt_tensor_batch_t *batches, uint64_t count, bool unsafe);
NRT_STATUS nrt_tensor_write_batch(const nrt_tensor_batch_t *batches, uint64_t count, bool unsafe);

/* All three give the same here: hugepages of 2 MiB if there is a pool, and else ordinary ones. */
typedef enum {
	NRT_PINNED_MALLOC = 0,
	NRT_PINNED_HUGEPAGE_2M = 1,
	NRT_PINNED_HUGEPAGE_1G = 2
} nrt_pinned_alloc_type_t;

/*
 * Zeroed host memory that starts at a page, or NULL. Attached to a tensor, it is used where it
 * lies. It can be read and written until nrt_close(), and freed after that too.
 */
void *nrt_pinned_malloc(size_t size, nrt_pinned_alloc_type_t type);
void nrt_pinned_free(void *memory);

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
