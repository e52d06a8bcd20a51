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

static u64 size_of(const struct vn_chunk *chunk)
{
	return chunk->buffer.mapping.size;
}

static bool is_idle(const struct vn_chunk *chunk)
{
	return !chunk->extents.taken && !chunk->reserved;
}

/* Keeps up to @allowance bytes of idle chunks, those that were used last. */
static void trim(struct vn_core *core, u64 allowance)
{
	for (struct vn_chunk **link = &core->chunks; *link;) {
		struct vn_chunk *chunk = *link;

		if (is_idle(chunk) && size_of(chunk) > allowance) {
			*link = chunk->next;
			free_chunk(chunk);
			continue;
		}
		if (is_idle(chunk))
			allowance -= size_of(chunk);
		link = &chunk->next;
	}
}

/*
 * A program that allocates or copies for each request must not map, zero and pin for
 * each. So enough stays for one execution of each model, in chunks that are half full.
 */
static void trim_to_models(struct vn_core *core)
{
	trim(core, VNEURON_HUGEPAGE_SIZE + 2 * core->port_bytes);
}

static int take_from(struct vn_chunk *chunk, struct vn_piece *piece)
{
	int err = vn_extents_take(&chunk->extents, piece->size, &piece->offset);

	piece->chunk = chunk;
	return err == -ENOMEM ? vn_out_of_memory() : err;
}

/* From one in use if it can, or else from the smallest, so that large ones wait for large pieces. */
static int take_from_chunks(struct vn_core *core, struct vn_piece *piece)
{
	struct vn_chunk *smallest = NULL;

	for (struct vn_chunk *chunk = core->chunks; chunk; chunk = chunk->next) {
		if (!is_idle(chunk)) {
			int err = take_from(chunk, piece);

			if (err != -ENOSPC)
				return err;
		} else if (size_of(chunk) >= piece->size &&
			   (!smallest || size_of(chunk) < size_of(smallest))) {
			smallest = chunk;
		}
	}
	return smallest ? take_from(smallest, piece) : -ENOSPC;
}

static int take_from_new_chunk(struct vn_core *core, struct vn_piece *piece)
{
	u64 size = round_up(piece->size, VNEURON_HUGEPAGE_SIZE);
	int err = add_chunk(core, size, false);

	if (err) {
		trim(core, 0);
		err = add_chunk(core, size, false);
	}
	if (err)
		return err;
	return take_from(core->chunks, piece);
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
		err = take_from_new_chunk(core, piece);
	pthread_mutex_unlock(&core->lock);
	return err;
}

static void move_to_front(struct vn_core *core, struct vn_chunk *chunk)
{
	struct vn_chunk **link = &core->chunks;

	while (*link != chunk)
		link = &(*link)->next;
	*link = chunk->next;
	chunk->next = core->chunks;
	core->chunks = chunk;
}

void vn_arena_give(struct vn_core *core, const struct vn_piece *piece)
{
	pthread_mutex_lock(&core->lock);
	vn_extents_give(&piece->chunk->extents, piece->offset, piece->size);
	if (is_idle(piece->chunk)) {
		move_to_front(core, piece->chunk);
		trim_to_models(core);
	}
	pthread_mutex_unlock(&core->lock);
}

void vn_arena_expect(struct vn_core *core, s64 port_bytes)
{
	pthread_mutex_lock(&core->lock);
	core->port_bytes += port_bytes;
	trim_to_models(core);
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

void vn_arena_drain(struct vn_core *core)
{
	for (struct vn_chunk *chunk = core->chunks; chunk; chunk = chunk->next)
		chunk->reserved = false;
	trim(core, 0);
}

void vn_arena_unreserve(struct vn_core *core)
{
	pthread_mutex_lock(&core->lock);
	vn_arena_drain(core);
	pthread_mutex_unlock(&core->lock);
}

int vn_arena_yield_to(struct vn_buffer *buffer, struct vn_core *core, enum vneuron_use use,
		      u64 size, bool mapped, const char *purpose)
{
	struct vneuron *machine = core->machine;
	int err = vn_buffer_alloc(buffer, core, use, size, mapped, purpose);

	if (err != -EDQUOT && err != -ENOMEM)
		return err;
	for (struct vn_core *each = machine->cores; each < machine->cores + machine->core_count;
	     each++) {
		pthread_mutex_lock(&each->lock);
		trim(each, 0);
		pthread_mutex_unlock(&each->lock);
	}
	return vn_buffer_alloc(buffer, core, use, size, mapped, purpose);
}
