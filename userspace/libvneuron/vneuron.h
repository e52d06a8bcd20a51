/* SPDX-License-Identifier: MIT */
/*
 * libvneuron: the runtime of the virtual Inferentia.
 *
 * A function that can fail returns 0, or a negative errno and a message in
 * vneuron_error(). All may be called from any thread. Cores are numbered from 0
 * over the devices that the process can open.
 *
 * On the embedded backend, what claims, resets or takes device memory fails with
 * -ENOLCK after some seconds if another process was stopped while it did the same.
 */
#ifndef VNEURON_H
#define VNEURON_H

#include <stddef.h>
#include <stdint.h>

#include "vneuron_accel.h"
#include "vneuron_collective.h"

#ifdef __cplusplus
extern "C" {
#endif

struct vneuron;
struct vneuron_model;
struct vneuron_tensor;
struct vneuron_job;
struct vneuron_replicas;
struct vneuron_world;

const char *vneuron_version(void);
/* The cause of this thread's last failure, and its remedy, as one line of printable text. */
const char *vneuron_error(void);

/* The machine */

/*
 * Opens every device that the process may use, on the backend that VNEURON_BACKEND
 * picks. A lost device keeps its place, so that no core's number shifts. One that
 * is lost later fails with -ENODEV from then on: open the machine again.
 */
int vneuron_open(struct vneuron **machine);
/* Stops all work and gives back the cores. Models and tensors may still be freed afterwards. */
void vneuron_close(struct vneuron *machine);

/* "kernel" or "embedded" */
const char *vneuron_backend(const struct vneuron *machine);
/* The whole path of the file that an embedded machine's processes share; NULL with the module. */
const char *vneuron_ledger_path(const struct vneuron *machine);
unsigned int vneuron_device_count(const struct vneuron *machine);
unsigned int vneuron_core_count(const struct vneuron *machine);
/* The physical cores in each of those: NEURON_LOGICAL_NC_CONFIG from Trn2 on, and otherwise 1. */
unsigned int vneuron_core_size(const struct vneuron *machine);
/*
 * A @device, here and below, is a position among the open devices. This returns the
 * number that people know it by: the N of /dev/neuronN.
 */
int vneuron_device_number(const struct vneuron *machine, unsigned int device);

/* Reads up to @capacity records of an &enum vneuron_query_type, and returns how many exist. */
int vneuron_query(struct vneuron *machine, unsigned int device, unsigned int type, void *records,
		  size_t record_size, unsigned int capacity);

/* Takes all of the cores or none; -EBUSY names who holds them. */
int vneuron_claim(struct vneuron *machine, const unsigned int *cores, unsigned int count);
/* Takes the lowest @count free cores in a row, and says where they start. */
int vneuron_claim_free(struct vneuron *machine, unsigned int count, unsigned int *first);
/* Lists up to @capacity of the cores in NEURON_RT_VISIBLE_CORES, or else all. Returns how many exist. */
int vneuron_visible_cores(struct vneuron *machine, unsigned int *cores, unsigned int capacity);
/* Takes the lowest free one of those. */
int vneuron_claim_any(struct vneuron *machine, unsigned int *core);
/* Fails with -EBUSY while the core has models or tensors. */
int vneuron_release(struct vneuron *machine, unsigned int core);
/* Fails with -ENODEV if a claimed core has been lost or taken back since, and says which. */
int vneuron_check_core(struct vneuron *machine, unsigned int core);

/*
 * Models on a core that has been reset fail with -ECANCELED until they are loaded
 * again. -ENOTRECOVERABLE: the core did not come back.
 */
int vneuron_reset_core(struct vneuron *machine, unsigned int core);
int vneuron_reset_device(struct vneuron *machine, unsigned int device);
/*
 * Resets a core and takes it from its owner, who keeps its others. What that one does
 * there fails with -ENODEV, until it has released the core and claimed it again.
 */
int vneuron_evict(struct vneuron *machine, unsigned int core);

/* Breaks or mends a device, as &struct drm_vneuron_fault describes. @rule may be NULL. */
int vneuron_fault(struct vneuron *machine, unsigned int device, enum vneuron_fault_action action,
		  struct drm_vneuron_fault_rule *rule);
/* Counts a failure that a layer above has found. The library counts those that it finds. */
int vneuron_report(struct vneuron *machine, unsigned int core, enum vneuron_event event);

/* Tensors: zeroed memory that the process and the device both reach */

enum vneuron_placement {
	VNEURON_ON_DEVICE = 0,
	VNEURON_ON_HOST = 1, /* in hugepages, as VNEURON_HUGEPAGES allows */
};

/* A model on another device can use the tensor too, at the price of a copy. */
int vneuron_tensor_alloc(struct vneuron *machine, unsigned int core,
			 enum vneuron_placement placement, size_t size,
			 struct vneuron_tensor **tensor);
/*
 * Sets hugepages aside for the host tensors of the claimed cores, until their release.
 * A device's are split between its cores. It gets all or none: with none it fails under
 * VNEURON_HUGEPAGES=require, and under auto returns 1, with the cause in vneuron_error().
 */
int vneuron_reserve_hugepages(struct vneuron *machine, unsigned int pages_per_device);
/* A tensor over the caller's memory, which must outlive it. Each job copies it in or out. */
int vneuron_tensor_wrap(struct vneuron *machine, unsigned int core, void *data, size_t size,
			struct vneuron_tensor **tensor);
/* A tensor over part of another, whose memory it keeps alive. */
int vneuron_tensor_slice(struct vneuron_tensor *whole, size_t offset, size_t size,
			 struct vneuron_tensor **tensor);
/* Jobs under way keep the memory until they are waited for. */
void vneuron_tensor_free(struct vneuron_tensor *tensor);
/*
 * Fails with -ENODEV if the tensor is in device memory that has been lost or taken back.
 * Its address stays valid even then, so ask before you trust what is there.
 */
int vneuron_tensor_check(const struct vneuron_tensor *tensor);
void *vneuron_tensor_data(const struct vneuron_tensor *tensor);
size_t vneuron_tensor_size(const struct vneuron_tensor *tensor);
/* The handle of the buffer that it lies in, as VNEURON_QUERY_BUFFERS lists it; 0 if wrapped. */
uint32_t vneuron_tensor_buffer(const struct vneuron_tensor *tensor);

/* Models */

enum vneuron_direction {
	VNEURON_INPUT = 0,
	VNEURON_OUTPUT = 1,
	VNEURON_STATE_INPUT = 2,  /* a state, by the name of the input that it stands for */
	VNEURON_STATE_OUTPUT = 3, /* the same, by that of the output which renews it */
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
 * -EDQUOT, -ENOMEM, -ENOBUFS: the host is, or an injected fault struck.
 */
int vneuron_model_load(struct vneuron *machine, unsigned int core, const void *vneff, size_t size,
		       struct vneuron_model **model);
/*
 * The same from a regular file, which is read straight into device memory. A model that was
 * compiled with --borrow needs a @lender on the same core, else -EINVAL: the model that it
 * borrows from, or another that does. They share weights and state until the last is unloaded.
 */
int vneuron_model_load_file(struct vneuron *machine, unsigned int core, int fd,
			    const struct vneuron_model *lender, struct vneuron_model **model);
/*
 * A model that was compiled with --cores is a pipeline, with a stage on each of @count cores, and
 * jobs follow each other through those. The two above refuse it with -E2BIG. These two take any
 * model, as bytes or else, with NULL for those, from @fd. The first returns the cores that it needs.
 */
int vneuron_count_stages(const void *vneff, size_t size, int fd);
int vneuron_model_load_stages(struct vneuron *machine, const unsigned int *cores,
			      unsigned int count, const void *vneff, size_t size, int fd,
			      struct vneuron_model **model);
void vneuron_model_unload(struct vneuron_model *model);
/* These live as long as the model. The id has 16 bytes, and is the same wherever it is loaded. */
const char *vneuron_model_name(const struct vneuron_model *model);
const uint8_t *vneuron_model_uuid(const struct vneuron_model *model);
unsigned int vneuron_model_port_count(const struct vneuron_model *model,
				      enum vneuron_direction direction);
/* Of its first bucket. NULL past the last. */
const struct vneuron_port *vneuron_model_port(const struct vneuron_model *model,
					      enum vneuron_direction direction, unsigned int index);
/* For later executions; 0 restores the device's default. */
void vneuron_model_set_timeout(struct vneuron_model *model, uint32_t milliseconds);

/* Makes later executions fail with -EDOM, their outputs written, if those hold a NaN. */
void vneuron_model_check_nan(struct vneuron_model *model, int enabled);
/* Whether an execution has shown that no more will succeed, until it is loaded again. */
int vneuron_model_is_broken(const struct vneuron_model *model);

/* Buckets: the sets of shapes that a model was compiled for, which share its weights and state */

struct vneuron_shape {
	const uint32_t *dim;
	uint32_t rank;
};

unsigned int vneuron_model_bucket_count(const struct vneuron_model *model);
/* Only the shape and the size differ between buckets. NULL past the last of either. */
const struct vneuron_port *vneuron_bucket_port(const struct vneuron_model *model,
					       unsigned int bucket,
					       enum vneuron_direction direction,
					       unsigned int index);
/*
 * These find the bucket for the inputs' shapes, or for their sizes in bytes. They fail with
 * -EINVAL and a list if none fits, but a model's only bucket is always given. Where the sizes
 * fit several, those of the @outputs must decide; that may be NULL.
 */
int vneuron_bucket_of_shapes(const struct vneuron_model *model, const struct vneuron_shape *inputs,
			     unsigned int *bucket);
int vneuron_bucket_of_sizes(const struct vneuron_model *model, const uint64_t *inputs,
			    const uint64_t *outputs, unsigned int *bucket);

/*
 * State: tensors that stay on the device from one execution to the next, and start as zeroes.
 * An execution that fails or is cancelled on its way may leave them partly renewed. These wait
 * for the core's earlier jobs. They work after a reset too, but not once the core is lost.
 */

int vneuron_state_read(struct vneuron_model *model, unsigned int index, void *data, size_t size);
int vneuron_state_write(struct vneuron_model *model, unsigned int index, const void *data,
			size_t size);
/* Zeroes all of it. */
int vneuron_state_clear(struct vneuron_model *model);
/*
 * Frees it, for a caller that uses only vneuron_run_with_state() from now on. Nothing else may be
 * under way on the model, or on one that shares its state.
 */
void vneuron_state_drop(struct vneuron_model *model);

/* Replicas: spreading calls over copies of a model, numbered from 0, which the caller keeps */

int vneuron_replicas_create(unsigned int count, struct vneuron_replicas **replicas);
void vneuron_replicas_free(struct vneuron_replicas *replicas);
/*
 * Chooses the one with the fewest calls under way. Equals take turns, so that even one thread
 * uses them all. A broken one is chosen only if all are, so that the caller still hears why.
 */
unsigned int vneuron_replicas_take(struct vneuron_replicas *replicas);
/* Ends such a call. */
void vneuron_replicas_give(struct vneuron_replicas *replicas, unsigned int index, int broken);

/* Worlds: a claimed core as one rank of a job, whose others are any threads, processes and nodes */

int vneuron_world_create(struct vneuron *machine, unsigned int core,
			 const struct vneuron_rank *rank, struct vneuron_world **world);
/* Waits for all ranks. -EEXIST: another has its number. -EADDRINUSE: rank 0's port is taken. */
int vneuron_world_join(struct vneuron_world *world);
/*
 * Does one collective, in this thread. -EINVAL refuses it, and harms nothing. After any other
 * failure, that and all later ones fail on every rank, with a message that names the cause:
 *
 *   -ETIMEDOUT		a rank did not take part in time
 *   -ECONNRESET	a rank has ended, or has failed by itself
 *   -EPROTO		two ranks disagree, and so neither has taken the other's data
 *   -ENETDOWN		the way between two nodes is broken
 */
int vneuron_world_run(struct vneuron_world *world, const struct vneuron_collective *collective);
/* The rank leaves its job once its models are unloaded too. */
void vneuron_world_free(struct vneuron_world *world);
/*
 * Once, before it runs: the model's collectives are among the first @size ranks of @world, which
 * is on its core. Its executions may fail as those do, and any that fails ends the job.
 */
int vneuron_model_set_world(struct vneuron_model *model, struct vneuron_world *world,
			    unsigned int size);

/* Traces: when each instruction ran, as JSON that Perfetto and chrome://tracing open */

/* Records the successful executions of @model from now on. -EALREADY if it has a trace. */
int vneuron_trace_start(struct vneuron_model *model);
/*
 * Ends the traces of @count models, such as the replicas of one, and writes them to
 * one file, with a track for each core. They go on if the file cannot be written.
 * With a NULL @path they are dropped.
 */
int vneuron_trace_stop(struct vneuron_model *const *models, unsigned int count, const char *path);

/* Inference */

#define VNEURON_FOREVER (-1)
#define VNEURON_ANY_BUCKET 0xffffffffU

/*
 * Queues one execution, with a tensor for each input and output in order, in the bucket for
 * their sizes. It fails with -EINVAL if those are wrong, and with -EAGAIN if the queue is full.
 *
 * A tensor is copied if it is wrapped, on another device, not aligned to 8 bytes,
 * or an output that overlaps another. It is then read here and written only in
 * vneuron_wait(), so wait for its job before you feed it to the next.
 */
int vneuron_submit(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		   struct vneuron_tensor *const *outputs, struct vneuron_job **job);
/*
 * The same in a given bucket, or in VNEURON_ANY_BUCKET. Unless @eventfd is -1, 1 is added to it
 * as the job ends, and a wait then returns at once. Keep it open until the job has been waited for.
 */
int vneuron_submit_bucket(struct vneuron_model *model, unsigned int bucket,
			  struct vneuron_tensor *const *inputs,
			  struct vneuron_tensor *const *outputs, int eventfd,
			  struct vneuron_job **job);
/*
 * A job that is still queued will not run, and one that branches or loops stops after its
 * current program. It ends in its turn and must be waited for, which tells if this came in time.
 */
void vneuron_cancel(struct vneuron_job *job);

/*
 * Returns -EAGAIN if the job is still under way after @timeout_ns. Anything else
 * ends the job and frees it. @completion is optional. A timeout of 0 only looks. With
 * any other, the embedded backend may compute in this thread, and finish what it began.
 *
 *   -ETIMEDOUT		it overran, or hung and its core was reset
 *   -ECANCELED		its core has been reset
 *   -EINTR		it was cancelled
 *   -ERANGE		an index was out of range
 *   -EDOM		an output holds a NaN, and the model checks for that
 *   -EHWPOISON		an uncorrected memory error: reset the core and load again
 *   -ECOMM		a DMA abort: likewise
 *   -ENOTRECOVERABLE	a failed reset: likewise
 *   -ENODEV		the device is lost or closed, or the core was taken back
 *
 * Jobs of a core end in order. Waiting for a later one first makes the waits for
 * all before it free of system calls.
 */
int vneuron_wait(struct vneuron_job *job, int64_t timeout_ns,
		 struct drm_vneuron_completion *completion);

/* Submits, waiting for room if need be, and waits. */
int vneuron_run(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		struct vneuron_tensor *const *outputs, struct drm_vneuron_completion *completion);
int vneuron_run_bucket(struct vneuron_model *model, unsigned int bucket,
		       struct vneuron_tensor *const *inputs, struct vneuron_tensor *const *outputs,
		       struct drm_vneuron_completion *completion);
/* With a tensor in the place of each state, which it reads and renews where it lies. */
int vneuron_run_with_state(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
			   struct vneuron_tensor *const *outputs,
			   struct vneuron_tensor *const *states,
			   struct drm_vneuron_completion *completion);

#define VNEURON_MAX_STAGES 64

/* From before a core's first instruction until after its last, on the device's CLOCK_MONOTONIC. */
struct vneuron_span {
	uint64_t start_ns;
	uint64_t end_ns;
};

/*
 * The same, but @states may be NULL for the model's own. Unless it is NULL, @spans gets one for
 * each stage, which stays zero if none of that stage's programs ran to its end.
 */
int vneuron_run_timed(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		      struct vneuron_tensor *const *outputs, struct vneuron_tensor *const *states,
		      struct drm_vneuron_completion *completion, struct vneuron_span *spans);

/*
 * For a model that runs in parts: works out on the host what an output asks, and returns the
 * answer's length. That is at most three numbers for each element of the question.
 */
int64_t vneuron_answer(const struct vneuron_port *question, const void *data, int64_t *answer);

#ifdef __cplusplus
}
#endif

#endif
