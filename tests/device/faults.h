/* SPDX-License-Identifier: MIT */
/* Breaking the machine through libvneuron, and reading what that did. Cores are of device 0. */
#ifndef TEST_FAULTS_H
#define TEST_FAULTS_H

#include "runtime.h"

/* Doubling models on cores 0 and 1. The second must still work when a test of faults_case() ends. */
extern struct loaded victim, neighbour;

/* Its tests start on a restored machine, with nothing open, and leave it restored. */
TCase *restored_case(const char *name);
TCase *faults_case(const char *name);

/* A rule for core 0, from its kind and any other fields. */
#define inject(fault, ...) \
	add_rule((struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_##fault, __VA_ARGS__ })
/* Returns its id. Without cores, it is for core 0. */
u32 add_rule(struct drm_vneuron_fault_rule rule);
int clear_rule(u32 id);
struct drm_vneuron_fault_rule read_rule(u32 id);
int count_records(unsigned int device, enum vneuron_query_type type);
struct drm_vneuron_counters read_counters(unsigned int core);
struct drm_vneuron_device_info read_device(unsigned int device);

/* Loads the victim's place anew. */
void reload(struct program program);
/* For the endless program: returns once its first instruction has run. */
struct vneuron_job *submit_and_see_running(struct loaded *loaded);
/* Returns once the rule has struck, which must not end the job. */
void await_strike(struct vneuron_job *job, u32 rule);
/* Waits for its end. */
void assert_job_ends(struct vneuron_job *job, int err, enum vneuron_status status);

#endif
