// SPDX-License-Identifier: MIT
/* A model names the files that hold its weights, so it must not be able to name just any. */
#include "compiler/onnx/external.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *setting(const Onnx__Tensor *proto, const char *key)
{
	for (size_t i = 0; i < proto->n_external; i++)
		if (!strcmp(text_of(proto->external[i]->key), key))
			return text_of(proto->external[i]->value);
	return NULL;
}

static u64 number_setting(struct graph *graph, const Onnx__Tensor *proto, const char *key,
			  u64 otherwise)
{
	const char *text = setting(proto, key);
	u64 number = otherwise;

	if (text && !vn_parse_number(text, INT64_MAX, &number))
		graph_invalid(graph, "weight '%s' is damaged: its %s is '%s'", text_of(proto->name),
			      key, text);
	return number;
}

static char *folder_of(struct graph *graph, const char *path)
{
	char *copy = graph_printf(graph, "%s", path);

	return copy ? dirname(copy) : NULL;
}

static bool lies_under(const char *real_path, const char *folder)
{
	char *real_folder = folder ? realpath(folder, NULL) : NULL;
	size_t length = real_folder ? strlen(real_folder) : 0;
	bool under = length && !strncmp(real_path, real_folder, length) &&
		     (real_path[length] == '/' || length == 1);

	free(real_folder);
	return under;
}

/*
 * The model's folder is the one it was named in, or the one its link leads to. In
 * a Hugging Face cache, the model and its data are both links into a folder of blobs.
 */
static bool is_beside_model(struct graph *graph, const char *real_path)
{
	char *model = realpath(graph->options->path, NULL);
	bool beside = lies_under(real_path, folder_of(graph, graph->options->path)) ||
		      (model && lies_under(real_path, dirname(model)));

	free(model);
	return beside;
}

static int open_location(struct graph *graph, const char *name, const char *location)
{
	char *path = graph_printf(graph, "%s/%s", folder_of(graph, graph->options->path) ?: ".",
				  location);
	char *real_path = path ? realpath(path, NULL) : NULL;
	int fd = -1;

	if (*location == '/' || (real_path && !is_beside_model(graph, real_path)))
		graph_fail(
			graph, -EPERM,
			"weight '%s' is in '%s', outside the model's folder; move the data beside "
			"the model, and save it again",
			name, location);
	else if (real_path)
		fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		graph_fail(graph, -ENOENT, "cannot read %s, which holds weight '%s': %s; %s", path,
			   name, strerror(errno),
			   errno == EACCES ? "make that file readable" :
					     "keep that file beside the model");
	else if (graph->options->opened)
		graph->options->opened(location);
	free(real_path);
	return fd;
}

static void *read_range(struct graph *graph, int fd, const char *location, u64 offset, u64 size)
{
	struct stat status;
	char *data;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || offset + size > (u64)status.st_size)
		return graph_invalid(graph, "'%s' is truncated, or is not the model's data file",
				     location);
	data = graph_alloc(graph, size, 1);
	for (u64 done = 0; data && done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, data + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return graph_fail(graph, -EIO, "cannot read '%s': %s", location,
					  got ? strerror(errno) : "it has shrunk");
		done += got;
	}
	graph->weight_bytes += size;
	return data;
}

void *read_external(struct graph *graph, const Onnx__Tensor *proto, u64 size)
{
	const char *name = text_of(proto->name), *location = setting(proto, "location");
	u64 offset = number_setting(graph, proto, "offset", 0);
	void *data;
	int fd;

	if (!location || number_setting(graph, proto, "length", size) != size)
		graph_invalid(graph, "weight '%s' is damaged: it has no file, or the wrong length",
			      name);
	fd = graph->err ? -1 : open_location(graph, name, location);
	if (fd < 0)
		return NULL;
	data = read_range(graph, fd, location, offset, size);
	close(fd);
	return data;
}
