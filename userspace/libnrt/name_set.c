// SPDX-License-Identifier: MIT
#include "libnrt/name_set.h"

#include <stdlib.h>
#include <string.h>

#include "libnrt/status.h"

NRT_STATUS rt_names_switch(const struct rt_names *names, u32 *set, const char *name, bool on)
{
	if (!name)
		return rt_null("the name");
	for (unsigned int i = 0; i < names->count; i++) {
		if (!strcasecmp(name, names->names[i])) {
			*set = on ? *set | BIT(i) : *set & ~BIT(i);
			return NRT_SUCCESS;
		}
	}
	if (!on)
		return NRT_SUCCESS;
	vn_error_set("vneuron records no %s '%.64s'; name %s", names->kind, name, *names->names);
	for (unsigned int i = 1; i < names->count; i++)
		vn_error_append("%s%s", i + 1 < names->count ? ", " : " or ", names->names[i]);
	return NRT_INVALID;
}

NRT_STATUS rt_names_list(const struct rt_names *names, u32 set, const char ***list, size_t *count)
{
	const char **copies;
	size_t used = 0;

	if (!list || !count)
		return rt_null(list ? "the place for the count" : "the place for the array");
	copies = calloc(names->count, sizeof(*copies));
	if (!copies)
		return rt_out_of_memory();
	for (unsigned int i = 0; i < names->count; i++) {
		if (!(set & BIT(i)))
			continue;
		copies[used] = strdup(names->names[i]);
		if (!copies[used++]) {
			rt_names_free(copies, used);
			return rt_out_of_memory();
		}
	}
	*list = copies;
	*count = used;
	return NRT_SUCCESS;
}

void rt_names_free(const char **list, size_t count)
{
	for (size_t i = 0; list && i < count; i++)
		free((char *)list[i]);
	free(list);
}
