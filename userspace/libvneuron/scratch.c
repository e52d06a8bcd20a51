// SPDX-License-Identifier: MIT
#include "libvneuron/scratch.h"

#include <stdlib.h>

#include "common/error.h"
#include "libvneuron/arena.h"

/* Also tells whether the family has one that is only somewhat too small. */
static struct vn_scratch *share(struct vn_core *core, const void *family, u64 size, bool mapped,
				bool *has_outgrown)
{
	struct vn_scratch *each;

	pthread_mutex_lock(&core->lock);
	for (each = core->scratches; each; each = each->next) {
		if (each->family != family || (mapped && !each->buffer.mapping.data))
			continue;
		if (each->size >= size && each->size / 2 <= size) {
			each->users++;
			break;
		}
		*has_outgrown |= each->size < size && each->size >= size / 2;
	}
	pthread_mutex_unlock(&core->lock);
	return each;
}

/* Fresh memory costs as much as an inference. Shapes that creep upwards should seldom need any. */
static int allocate(struct vn_scratch *scratch, struct vn_core *core, bool mapped, bool is_growing)
{
	static const char purpose[] = "the model's activations";
	u64 ample = scratch->size + scratch->size / 2;
	int err;

	if (is_growing) {
		err = vn_buffer_alloc(&scratch->buffer, core, VNEURON_USE_SCRATCH, ample, mapped,
				      purpose);
		scratch->size = err ? scratch->size : ample;
		if (err != -ENOSPC && err != -EDQUOT && err != -ENOMEM)
			return err;
	}
	return vn_arena_yield_to(&scratch->buffer, core, VNEURON_USE_SCRATCH, scratch->size, mapped,
				 purpose);
}

int vn_scratch_get(struct vn_core *core, const void *family, u64 size, bool mapped,
		   struct vn_scratch **result)
{
	struct vn_scratch *scratch;
	bool has_outgrown = false;
	int err;

	*result = share(core, family, size, mapped, &has_outgrown);
	if (*result)
		return 0;
	scratch = malloc(sizeof(*scratch));
	if (!scratch)
		return vn_out_of_memory();
	*scratch = (struct vn_scratch){ .size = size, .family = family, .users = 1 };
	err = allocate(scratch, core, mapped, has_outgrown);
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
