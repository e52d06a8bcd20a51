/* SPDX-License-Identifier: MIT */
/* Turns a device's refusal into what was asked, what is there, who holds it and what to do. */
#ifndef VN_DIAGNOSE_H
#define VN_DIAGNOSE_H

#include "common/error.h"
#include "libvneuron/machine.h"

/* These leave the message. The macros below also give @err as their value. */
void vn_explain(int err, const struct vn_node *node, const char *attempt);
void vn_explain_memory(int err, const struct vn_core *core, u64 size, const char *purpose);
void vn_explain_eviction(const struct vn_core *core);
void vn_explain_hugepages(int err, size_t size);
/* These go on from the message so far. */
void vn_append_hugepage_shortage(int err, size_t size);
/* @masks has the cores of interest by device, or is NULL for all. */
void vn_explain_busy(struct vneuron *machine, const u32 *masks);

#define vn_diagnose(err, ...) (vn_explain(err, __VA_ARGS__), (err))
/* We ask only of cores that we have claimed, so -EACCES means that one was taken back. */
#define vn_diagnose_memory(err, ...) \
	(vn_explain_memory(err, __VA_ARGS__), (err) == -EACCES ? -ENODEV : (err))
#define vn_diagnose_eviction(core) (vn_explain_eviction(core), -ENODEV)
#define vn_diagnose_hugepages(err, ...) (vn_explain_hugepages(err, __VA_ARGS__), (err))
#define vn_diagnose_busy(...) (vn_explain_busy(__VA_ARGS__), -EBUSY)

#endif
