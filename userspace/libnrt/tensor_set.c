// SPDX-License-Identifier: MIT
#include "libnrt/tensor_set.h"

#include <stdlib.h>
#include <string.h>

#define NAMES_IN_A_MESSAGE 8

struct entry {
	char *name;
	struct nrt_tensor *tensor;
};

struct set {
	struct entry *entries;
	size_t count;
};

static struct entry *find_entry(const struct set *set, const char *name, size_t hint)
{
	for (size_t i = 0; i < set->count; i++) {
		struct entry *entry = &set->entries[(hint + i) % set->count];

		if (!strcmp(entry->name, name))
			return entry;
	}
	return NULL;
}

struct nrt_tensor *rt_set_find(const nrt_tensor_set_t *set, const char *name, size_t hint)
{
	const struct entry *entry = find_entry(set, name, hint);

	return entry ? entry->tensor : NULL;
}

void rt_set_append_names(const nrt_tensor_set_t *handle)
{
	const struct set *set = handle;

	if (!set->count)
		vn_error_append("nothing");
	for (size_t i = 0; i < min_t(size_t, set->count, NAMES_IN_A_MESSAGE); i++)
		vn_error_append("%s'%s'", i ? ", " : "", set->entries[i].name);
	if (set->count > NAMES_IN_A_MESSAGE)
		vn_error_append(" and %zu more", set->count - NAMES_IN_A_MESSAGE);
}

static NRT_STATUS allocate(nrt_tensor_set_t **result)
{
	if (!result)
		return rt_null("the place for the set");
	*result = calloc(1, sizeof(struct set));
	return *result ? NRT_SUCCESS : rt_out_of_memory();
}

NRT_STATUS nrt_allocate_tensor_set(nrt_tensor_set_t **set)
{
	NRT_STATUS status = rt_check();

	if (!status)
		status = allocate(set);
	return rt_report(status);
}

void nrt_destroy_tensor_set(nrt_tensor_set_t **handle)
{
	struct set *set = handle ? *handle : NULL;

	if (!set)
		return;
	for (size_t i = 0; i < set->count; i++) {
		rt_tensor_put(set->entries[i].tensor);
		free(set->entries[i].name);
	}
	free(set->entries);
	free(set);
	*handle = NULL;
}

static struct entry *append_entry(struct set *set, const char *name)
{
	struct entry *entries = reallocarray(set->entries, set->count + 1, sizeof(*entries));

	if (!entries)
		return NULL;
	set->entries = entries;
	entries[set->count] = (struct entry){ .name = strdup(name) };
	return entries[set->count].name ? &entries[set->count++] : NULL;
}

static NRT_STATUS add(struct set *set, const char *name, struct nrt_tensor *tensor)
{
	struct entry *entry;

	if (!set || !name || !tensor)
		return rt_null(!set ? "the set" : !name ? "the name" : "the tensor");
	entry = find_entry(set, name, 0);
	if (!entry)
		entry = append_entry(set, name);
	if (!entry)
		return rt_out_of_memory();
	refcount_inc(&tensor->refs);
	if (entry->tensor)
		rt_tensor_put(entry->tensor);
	entry->tensor = tensor;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_add_tensor_to_tensor_set(nrt_tensor_set_t *set, const char *name,
					nrt_tensor_t *tensor)
{
	NRT_STATUS status = rt_check();

	if (!status)
		status = add(set, name, tensor);
	return rt_report(status);
}

/* A tensor that cannot be used is left out, and missed if the model has its name. */
NRT_STATUS rt_set_hold(const struct rt_runtime *runtime, const nrt_tensor_set_t *handle,
		       nrt_tensor_set_t **held)
{
	const struct set *set = handle;
	NRT_STATUS status = set ? allocate(held) : rt_null("the set");

	for (size_t i = 0; !status && i < set->count; i++) {
		struct nrt_tensor *tensor = set->entries[i].tensor;
		struct entry *entry;

		if (rt_tensor_check(tensor, runtime->epoch))
			continue;
		status = rt_tensor_hold(runtime, tensor, 0, vneuron_tensor_size(tensor->storage),
					&tensor);
		if (status)
			break;
		entry = append_entry(*held, set->entries[i].name);
		if (entry) {
			entry->tensor = tensor;
		} else {
			nrt_tensor_free(&tensor);
			status = rt_out_of_memory();
		}
	}
	return status;
}

void rt_set_release(nrt_tensor_set_t *held)
{
	struct set *set = held;

	for (size_t i = 0; set && i < set->count; i++)
		vneuron_tensor_free(set->entries[i].tensor->storage);
	nrt_destroy_tensor_set(&held);
}

static NRT_STATUS get(const struct set *set, const char *name, struct nrt_tensor **result)
{
	struct nrt_tensor *tensor;

	if (!set || !name || !result)
		return rt_null(!set ? "the set" : !name ? "the name" : "the place for the tensor");
	tensor = rt_set_find(set, name, 0);
	if (!tensor) {
		vn_error_set("the set has no '%s'; add it first. It holds ", name);
		rt_set_append_names(set);
		return NRT_FAILURE;
	}
	if (tensor->freed)
		return vn_fail(NRT_FAILURE, "the set's '%s' has been freed; add another", name);
	*result = tensor;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_get_tensor_from_tensor_set(nrt_tensor_set_t *set, const char *name,
					  nrt_tensor_t **tensor)
{
	/* Programs find their tensors this way in order to free them, after a close too. */
	return rt_report(get(set, name, tensor));
}
