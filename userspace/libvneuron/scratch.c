// SPDX-License-Identifier: MIT
#include "libvneuron/scratch.h"

#include <stdlib.h>

#include "common/error.h"
#include "libvneuron/arena.h"

static struct vn_scratch *share(struct vn_core *core, const void *family, u64 size, bool mapped)
{
	struct vn_scratch *each;

	pthread_mutex_lock(&core->lock);
	for (each = core->scratches; each; each = each->next) {
		if (each->family == family && each->size >= size && each->size / 2 <= size &&
		    (each->buffer.mapping.data || !mapped)) {
			each->users++;
			break;
		}
	}
	pthread_mutex_unlock(&core->lock);
	return each;
}

int vn_scratch_get(struct vn_core *core, const void *family, u64 size, bool mapped,
		   struct vn_scratch **result)
{
	struct vn_scratch *scratch;
	int err;

	*result = share(core, family, size, mapped);
	if (*result)
		return 0;
	scratch = malloc(sizeof(*scratch));
	if (!scratch)
		return vn_out_of_memory();
	*scratch = (struct vn_scratch){ .size = size, .family = family, .users = 1 };
	err = vn_arena_yield_to(&scratch->buffer, core, VNEURON_USE_SCRATCH, size, mapped,
				"the model's activations");
	if (err) {
		free(scratch);
		return err;
	}
	pthread_mutex_lock(&core->lock);
	scratch->next = core->scratches;
	*result = core->scratches = scratch;
	pthread_mutex_unlock(&core->lock);
	return 0;
}

void vn_scratch_put(struct vn_core *core, struct vn_scratch *scratch)
{
	struct vn_scratch **link = &core->scratches;
	bool is_last;

	if (!scratch)
		return;
	pthread_mutex_lock(&core->lock);
	is_last = !--scratch->users;
	while (is_last && *link != scratch)
		link = &(*link)->next;
	if (is_last)
		*link = scratch->next;
	pthread_mutex_unlock(&core->lock);
	if (is_last) {
		vn_buffer_free(&scratch->buffer);
		free(scratch);
	}
}
