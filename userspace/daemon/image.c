// SPDX-License-Identifier: MIT
#include "daemon/image.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "daemon/status.h"
#include "rpc/budget.h"
#include "rpc/server.h"

static int check_size(u64 size)
{
	if (size > BUDGET_BYTES)
		return refuse(RESOURCE, "a model of %s is past the limit of %s; split it",
			      vn_size_text(size).s, vn_size_text(BUDGET_BYTES).s);
	return 0;
}

int image_expect(struct image *image, u64 size)
{
	int code = check_size(size);

	if (!code && !image->is_file)
		image->size = size;
	return code;
}

/* It is one piece from the start, since joining pieces would hold the model twice. */
static int make_room(struct image *image, size_t more)
{
	size_t capacity;
	u8 *data;

	if (!budget_take(more))
		return NERR(RESOURCE);
	image->charged += more;
	if (image->charged <= image->capacity)
		return 0;
	capacity = min(2 * image->charged, image->size);
	data = realloc(image->data, capacity);
	if (!data)
		return refuse_for_memory();
	image->data = data;
	image->capacity = capacity;
	return 0;
}

/* Only what has come is charged, or a client could take the whole budget with a number. */
int image_add_chunk(struct image *image, const void *chunk, size_t size)
{
	int code;

	if (image->is_file)
		return refuse(INVALID, "the model came as a file already; send chunks or one file");
	if (image->filled + size > image->size)
		return refuse(INVALID,
			      "the chunks come to more than neff_size, %zu; send that first",
			      image->size);
	code = make_room(image, size);
	if (code || !size)
		return code;
	memcpy(image->data + image->filled, chunk, size);
	image->filled += size;
	return 0;
}

static void stop_reading(struct image *image)
{
	if (image->readable) {
		int pipe = event_get_fd(image->readable);

		event_free(image->readable);
		close(pipe);
	}
	errand_end(image->errand);
	image->readable = NULL;
	image->errand = NULL;
}

static void finish_reading(struct image *image, int code)
{
	stop_reading(image);
	image->on_read(image, code);
}

static void read_more(int pipe, short what, void *context)
{
	struct image *image = context;
	ssize_t got = read(pipe, image->data + image->filled, image->size - image->filled);

	if (got < 0 && errno == EAGAIN)
		return;
	if (got <= 0) {
		vn_error_set(
			"the file has shrunk, or cannot be read to its end; check it, and load it again");
		finish_reading(image, NERR(INVALID));
		return;
	}
	image->filled += got;
	if (image->filled == image->size)
		finish_reading(image, 0);
	else
		errand_progressed(image->errand);
}

static int begin_reading(struct image *image, const struct opener_answer *answer)
{
	int code;

	image->readable = event_new(image->events, answer->fd, EV_READ | EV_PERSIST, read_more,
				    image);
	if (!image->readable) {
		close(answer->fd);
		return refuse_for_memory();
	}
	if (!answer->size)
		return refuse(INVALID, "the file is empty; name a .vneff");
	code = check_size(answer->size);
	if (code)
		return code;
	image->size = answer->size;
	errand_progressed(image->errand);
	event_add(image->readable, NULL);
	return make_room(image, image->size);
}

static void on_report(void *context, int code, const struct opener_answer *answer)
{
	struct image *image = context;

	if (!code)
		code = begin_reading(image, answer);
	if (code)
		finish_reading(image, code);
}

int image_read_file(struct image *image, struct call *call, const char *path,
		    void (*on_read)(struct image *image, int code))
{
	if (image->is_file || image->filled)
		return refuse(INVALID, "the model has come already; send chunks or one file");
	image->is_file = true;
	image->events = call->connection->server->events;
	image->on_read = on_read;
	return errand_start(call, OPEN_MODEL, path, false, on_report, image, &image->errand);
}

void image_release(struct image *image)
{
	stop_reading(image);
	budget_give(image->charged);
	free(image->data);
	*image = (struct image){};
}
