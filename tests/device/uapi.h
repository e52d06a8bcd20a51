/* SPDX-License-Identifier: MIT */
/* Speaking the uAPI to the chosen backend. What returns no error code asserts success. */
#ifndef TEST_UAPI_H
#define TEST_UAPI_H

#include "common/atomic.h"
#include "lib/programs.h"
#include "lib/try_ioctl.h"
#include "runner.h"

#define ENTRIES 4
#define BINDINGS (ENTRIES * SLOTS)

/* Device 0, with cores 0 and 1 claimed, for the tests of uapi_case(). */
extern struct vn_node *node;

struct buffer {
	u32 handle;
	u64 mmap_offset;
	void *data;
};

/* A queue, with a buffer for the input and the output of its jobs. */
struct queue {
	u32 handle;
	struct drm_vneuron_rings *rings;
	struct drm_vneuron_submission *submissions;
	struct drm_vneuron_completion *completions;
	struct drm_vneuron_binding *bindings;
	struct buffer input;
	struct buffer output;
};

TCase *uapi_case(const char *name);
/* Points `node` at a new client of device 0; for a forked child. */
void open_node(void);

struct drm_vneuron_device_info device_info(void);
struct drm_vneuron_client_info own_record(void);
struct drm_vneuron_counters counters_of(u32 core);

struct buffer create_buffer(u32 core, u32 use, u64 size);
/* Mappings last until the end of the test, or until this. */
void unmap_all(void);
struct drm_vneuron_program_load load_request(u32 core, const struct program *program);
u32 load_program(u32 core, struct program program);
struct queue create_queue(u32 core);

/* Fills in the next submission and its bindings, which the caller may alter before post(). */
struct drm_vneuron_submission *prepare(struct queue *queue, u32 program);
struct drm_vneuron_binding *binding_of(struct queue *queue, u32 slot);
/* Without the doorbell. */
void post(struct queue *queue);
void ring_if_asleep(struct queue *queue);
/* Returns once the device has taken the job. */
void start(struct queue *queue, u32 program);
int wait_for(struct queue *queue, u32 cq_tail, s64 deadline_ns);
/* Waits for the oldest completion, and consumes it. */
struct drm_vneuron_completion reap(struct queue *queue);
struct drm_vneuron_completion execute(struct queue *queue, u32 program);
/* That a new doubling program gives the right answer there. */
void assert_queue_works(struct queue *queue, u32 core);

/* Leaves root, and with it every capability. */
void become_nobody(void);

#endif
