// SPDX-License-Identifier: MIT
/* Nearly all of a load's time goes here, so large weights are shared out among threads. */
#include <stdlib.h>
#include <string.h>

#include "common/thread.h"
#include "model/format.h"

/* Beyond these, memory is no faster, and a thread not worth its start. */
#define MAX_SHARES 4
#define MIN_BLOCKS_IN_SHARE 32

/* With no @stages, each block goes to the start of the first place. */
struct share {
	const struct vneff *model;
	const struct vneff_file *file;
	void *const *places;
	const struct vneff_stage *stages;
	u64 next_block;
	u64 end_block;
	struct vneff_trailer sum;
	pthread_t thread;
	bool has_thread;
};

static char *place_of(const struct share *share, u64 at)
{
	const struct vneff_stage *stage = share->stages;

	if (!stage)
		return *share->places;
	while (at - stage->weights_start >= stage->weights_size)
		stage++;
	return (char *)share->places[stage - share->stages] + (at - stage->weights_start);
}

/* A block is checked where it has gone, since the file may yet change. */
static int read_share(struct share *share)
{
	for (; share->next_block < share->end_block; share->next_block++) {
		u64 block = share->next_block, at = block * VNEFF_BLOCK_SIZE;
		size_t size = min_t(u64, VNEFF_BLOCK_SIZE, share->model->weights_size - at);
		char *data = place_of(share, at);
		int err = vneff_read_at(share->file, share->model->weights_start + at, data, size);

		if (err)
			return err;
		vneff_add_block(&share->sum, XXH3_128bits_withSeed(data, size, block));
	}
	return 0;
}

static void *help(void *share)
{
	read_share(share);
	return NULL;
}

/* Whatever a thread has left undone, the caller's does, and so it is the one to get the message. */
static int read_blocks(const struct share *whole, u32 threads)
{
	u64 blocks = DIV_ROUND_UP(whole->model->weights_size, VNEFF_BLOCK_SIZE);
	u32 count = clamp_t(u64, blocks / MIN_BLOCKS_IN_SHARE, 1,
			    clamp_t(u32, threads, 1, MAX_SHARES));
	struct vneff_trailer found = {}, stored;
	struct share shares[MAX_SHARES];
	int err = 0;

	for (u32 i = 0; i < count; i++) {
		shares[i] = *whole;
		shares[i].next_block = blocks * i / count;
		shares[i].end_block = blocks * (i + 1) / count;
		if (i)
			shares[i].has_thread = !vn_start_thread(&shares[i].thread, help, &shares[i],
								"vneuron/load");
	}
	for (u32 i = 0; i < count; i++) {
		if (shares[i].has_thread)
			pthread_join(shares[i].thread, NULL);
		if (!err)
			err = read_share(&shares[i]);
		vneff_add_block(&found, (XXH128_hash_t){ shares[i].sum.low, shares[i].sum.high });
	}
	if (!err)
		err = vneff_read_at(whole->file, whole->file->size - sizeof(stored), &stored,
				    sizeof(stored));
	if (!err && memcmp(&found, &stored, sizeof(stored)) != 0)
		return vneff_mismatch();
	return err;
}

int vneff_read_weights(const struct vneff *model, const struct vneff_file *file,
		       void *const *weights, u32 threads)
{
	struct vneff_stage stages[VNEFF_MAX_STAGES];

	if (!model->weights_size)
		return vneff_verify_weights(model, file);
	/* Its one checksum has covered them already. */
	if (model->version == 1)
		return vneff_read_at(file, model->weights_start, *weights, model->weights_size);
	vneff_stages(model, stages);
	return read_blocks(&(struct share){ model, file, weights, stages }, threads);
}

int vneff_verify_weights(const struct vneff *model, const struct vneff_file *file)
{
	void *block;
	int err;

	if (model->version == 1)
		return 0;
	block = malloc(VNEFF_BLOCK_SIZE);
	if (!block)
		return vn_out_of_memory();
	err = read_blocks(&(struct share){ model, file, &block }, 1);
	free(block);
	return err;
}
