/* SPDX-License-Identifier: MIT */
/*
 * libkmod, opened when a command needs it. Only the machine's own copy knows where its
 * modules lie and how they are compressed, and a container need not have one at all.
 */
#ifndef VN_TOOL_KMOD_H
#define VN_TOOL_KMOD_H

#include <libkmod.h>

#define FOR_KMOD_FUNCTIONS(each)          \
	each(list_next);                  \
	each(module_get_info);            \
	each(module_get_path);            \
	each(module_info_free_list);      \
	each(module_info_get_key);        \
	each(module_info_get_value);      \
	each(module_new_from_name);       \
	each(module_new_from_path);       \
	each(module_probe_insert_module); \
	each(module_remove_module);       \
	each(module_unref);               \
	each(new);                        \
	each(set_log_priority);           \
	each(unref)

#define KMOD_MEMBER(name) typeof(kmod_##name) *(name)

/* Filled in by the first open_kmod(). */
extern struct libkmod {
	FOR_KMOD_FUNCTIONS(KMOD_MEMBER);
} libkmod;

#define for_each_kmod_entry(entry, list) \
	for (struct kmod_list * (entry) = (list); (entry); (entry) = libkmod.list_next(list, entry))

int open_kmod(struct kmod_ctx **kmod);

#endif
