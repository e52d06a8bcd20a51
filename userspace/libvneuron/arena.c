// SPDX-License-Identifier: MIT
#include "libvneuron/arena.h"

#include <stdlib.h>

#include "libvneuron/diagnose.h"

/* A cache line, so that two threads' tensors never share one. */
#define PIECE_ALIGN 64
#define MAX_PIECE (1ULL << 48)

static int back_chunk(struct vn_core *core, struct vn_buffer *buffer, size_t size)
{
	enum vn_hugepages setting = core->machine->hugepages;

	if (setting != VN_HUGEPAGES_OFF) {
		int err = vn_buffer_alloc_huge(buffer, core, size);

		if (!err)
			return 0;
		if (setting == VN_HUGEPAGES_REQUIRE && err != -ENODEV && err != -EACCES)
			return vn_diagnose_hugepages(err, size);
	}
	return vn_buffer_alloc(buffer, core, VNEURON_USE_HOST, size, true, "host tensors");
}

static void free_chunk(struct vn_chunk *chunk)
{
	vn_buffer_free(&chunk->buffer);
	vn_extents_fini(&chunk->extents);
	free(chunk);
}

static int add_chunk(struct vn_core *core, size_t size, bool reserved)
{
	struct vn_chunk *chunk = calloc(1, sizeof(*chunk));
	int err;

	if (!chunk)
		return vn_out_of_memory();
	chunk->reserved = reserved;
	if (vn_extents_init(&chunk->extents, size))
		err = vn_out_of_memory();
	else if (reserved)
		err = vn_buffer_alloc_huge(&chunk->buffer, core, size);
	else
		err = back_chunk(core, &chunk->buffer, size);
	if (err) {
		free_chunk(chunk);
		return err;
	}
	chunk->next = core->chunks;
	core->chunks = chunk;
	return 0;
}

static int take_from_chunks(struct vn_core *core, struct vn_piece *piece)
{
	for (piece->chunk = core->chunks; piece->chunk; piece->chunk = piece->chunk->next) {
		int err = vn_extents_take(&piece->chunk->extents, piece->size, &piece->offset);

		if (err != -ENOSPC)
			return err ? vn_out_of_memory() : 0;
	}
	return -ENOSPC;
}

int vn_arena_take(struct vn_core *core, u64 size, struct vn_piece *piece)
{
	int err;

	if (size > MAX_PIECE)
		return vn_diagnose_memory(-EDQUOT, core, size, "a host tensor");
	piece->size = round_up(max_t(u64, size, 1), PIECE_ALIGN);

	pthread_mutex_lock(&core->lock);
	err = take_from_chunks(core, piece);
	if (err == -ENOSPC)
		err = add_chunk(core, round_up(piece->size, VNEURON_HUGEPAGE_SIZE), false) ?:
			      take_from_chunks(core, piece);
	pthread_mutex_unlock(&core->lock);
	return err;
}

/* One small chunk stays, or a program that allocates for each request would pin for each. */
static void free_idle_chunks(struct vn_core *core, bool keep_some)
{
	bool keep_one = keep_some;

	for (struct vn_chunk **link = &core->chunks; *link;) {
		struct vn_chunk *chunk = *link;
		bool idle = !chunk->extents.taken && !(keep_some && chunk->reserved);

		if (idle && keep_one && chunk->buffer.mapping.size == VNEURON_HUGEPAGE_SIZE) {
			keep_one = false;
			idle = false;
		}
		if (idle) {
			*link = chunk->next;
			free_chunk(chunk);
		} else {
			link = &chunk->next;
		}
	}
}

void vn_arena_give(struct vn_core *core, const struct vn_piece *piece)
{
	pthread_mutex_lock(&core->lock);
	vn_extents_give(&piece->chunk->extents, piece->offset, piece->size);
	if (!piece->chunk->extents.taken)
		free_idle_chunks(core, true);
	pthread_mutex_unlock(&core->lock);
}

int vn_arena_reserve(struct vn_core *core, u64 size)
{
	int err;

	pthread_mutex_lock(&core->lock);
	err = add_chunk(core, size, true);
	pthread_mutex_unlock(&core->lock);
	return err;
}

void vn_arena_unreserve(struct vn_core *core)
{
	pthread_mutex_lock(&core->lock);
	free_idle_chunks(core, false);
	for (struct vn_chunk *chunk = core->chunks; chunk; chunk = chunk->next)
		chunk->reserved = false;
	pthread_mutex_unlock(&core->lock);
}

void vn_arena_drain(struct vn_core *core)
{
	free_idle_chunks(core, false);
}
