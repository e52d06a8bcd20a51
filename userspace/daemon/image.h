/* SPDX-License-Identifier: MIT */
/* The bytes of a model on their way in, from chunks or a file. They count against the budget. */
#ifndef VN_RTD_IMAGE_H
#define VN_RTD_IMAGE_H

#include "daemon/errand.h"

/* All zeroes is an empty one. */
struct image {
	u8 *data;
	size_t size; /* that it is to have */
	size_t filled;
	size_t capacity;
	size_t charged;

	bool is_file;
	struct errand *errand; /* while the file is being read */
	struct event_base *events;
	struct event *readable;
	void (*on_read)(struct image *image, int code);
};

/* These return a status code. */
int image_expect(struct image *image, u64 size);
int image_add_chunk(struct image *image, const void *chunk, size_t size);
/* @on_read comes later, with another, unless the image is released before. */
int image_read_file(struct image *image, struct call *call, const char *path,
		    void (*on_read)(struct image *image, int code));

static inline bool image_is_reading(const struct image *image)
{
	return image->errand;
}

void image_release(struct image *image);

#endif
