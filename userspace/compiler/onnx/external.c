// SPDX-License-Identifier: MIT
/* A model names the files that hold its weights, so it must not be able to name just any. */
#include "compiler/onnx/external.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/mapping.h"
#include "compiler/onnx/file.h"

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

static void map_location(struct graph *graph, const char *name, const char *location,
			 struct vn_blob *file)
{
	int fd = open_location(graph, name, location), err;

	if (fd < 0)
		return;
	err = vn_map_file(fd, file);
	close(fd);
	/* What is not a regular file stays empty. */
	if (err && err != -EINVAL)
		graph_fail(graph, -EIO, "cannot read '%s': %s", location, strerror(-err));
}

const void *map_external(struct graph *graph, const Onnx__Tensor *proto, u64 size)
{
	const char *name = text_of(proto->name), *location = setting(proto, "location");
	u64 offset = number_setting(graph, proto, "offset", 0);
	struct vn_blob *file;

	if (!location || number_setting(graph, proto, "length", size) != size)
		return graph_invalid(graph,
				     "weight '%s' is damaged: it has no file, or the wrong length",
				     name);
	file = onnx_data_file(graph, location);
	if (file && !file->data)
		map_location(graph, name, location, file);
	if (!file || graph->err)
		return NULL;
	if (!file->data || offset + size > file->size)
		return graph_invalid(graph, "'%s' is truncated, or is not the model's data file",
				     location);
	return (const char *)file->data + offset;
}
