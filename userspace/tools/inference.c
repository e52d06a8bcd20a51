// SPDX-License-Identifier: MIT
#include "tools/inference.h"

#include <stdlib.h>
#include <string.h>

#include "tools/target.h"

static const char *const roles[] = { [VNEURON_INPUT] = "input", [VNEURON_OUTPUT] = "output" };

static int add_file(struct tensor_files *files, char *argument)
{
	struct tensor_file *file = &files->file[files->count];

	if (files->count == ARRAY_SIZE(files->file))
		return usage_error("there are more files than a model can have tensors");
	file->path = split_assignment(argument, &file->name);
	if (!*file->path)
		return usage_error("no file is given for '%s'; write NAME=FILE.npy", argument);
	files->count++;
	return 0;
}

int inference_option(void *context, int letter, char *argument)
{
	struct inference *inference = context;
	u64 core = 0;
	int err;

	switch (letter) {
	case 'i':
		return add_file(&inference->files[VNEURON_INPUT], argument);
	case 'o':
		return add_file(&inference->files[VNEURON_OUTPUT], argument);
	case 'c':
		err = parse_count("--core", argument, 0, INT32_MAX, &core);
		inference->core = core;
		inference->core_chosen = true;
		return err;
	case 't':
		return parse_count("--timeout", argument, 1, UINT32_MAX / 1000,
				   &inference->timeout_seconds);
	case 'T':
		inference->trace_path = argument;
		return *argument ? 0 : usage_error("--trace needs a file's name");
	case 'v':
		inference->verbose = true;
		return 0;
	default:
		return source_option(&inference->source, letter, argument);
	}
}

/* Before the model, since an ONNX model is compiled for their shapes. */
static int read_inputs(struct inference *inference)
{
	struct tensor_files *files = &inference->files[VNEURON_INPUT];
	struct arrays *arrays = &inference->arrays;
	int err = 0;

	inference->source.shapes_are_of_data = files->count || !inference->zero_missing_inputs;
	for (unsigned int i = 0; i < files->count && !err; i++)
		err = arrays_read(arrays, files->file[i].name, files->file[i].path);

	/* An archive counts as a file for each of its arrays. */
	files->count = arrays->count;
	for (unsigned int i = 0; i < arrays->count && !err; i++) {
		struct vn_shape_option shape = array_shape(&arrays->at[i]);

		files->file[i] = (struct tensor_file){ arrays->at[i].name, arrays->at[i].path };
		err = source_add_shape(&inference->source, &shape);
	}
	return err;
}

/* Likewise, an archive without a name takes every output. */
static void list_outputs(struct inference *inference)
{
	struct tensor_files *files = &inference->files[VNEURON_OUTPUT];
	const char *path = files->file[0].path;
	const struct vneuron_port *port;

	if (files->count != 1 || files->file[0].name || !has_suffix(path, ".npz"))
		return;
	for (files->count = 0;
	     (port = vneuron_model_port(inference->model, VNEURON_OUTPUT, files->count));
	     files->count++)
		files->file[files->count] = (struct tensor_file){ port->name, path };
}

static int load_model(struct inference *inference)
{
	struct vn_blob vneff;
	bool compiled;
	int err = source_read(&inference->source, &vneff, &compiled);

	if (err)
		return err;
	err = vneuron_open(&inference->machine);
	if (!err && inference->core_chosen)
		err = vneuron_claim(inference->machine, &inference->core, 1);
	else if (!err)
		err = vneuron_claim_any(inference->machine, &inference->core);
	if (!err)
		err = vneuron_model_load(inference->machine, inference->core, vneff.data,
					 vneff.size, &inference->model);
	if (!err)
		vneuron_model_set_timeout(inference->model, inference->timeout_seconds * 1000);
	if (!err && inference->trace_path)
		err = vneuron_trace_start(inference->model);
	free(vneff.data);
	return from_runtime(err);
}

static int find_port(const struct vneuron_model *model, enum vneuron_direction direction,
		     struct tensor_file *file)
{
	unsigned int count = vneuron_model_port_count(model, direction);
	const char *role = roles[direction];

	for (file->index = 0; file->index < count; file->index++)
		if (file->name ? !strcmp(file->name,
					 vneuron_model_port(model, direction, file->index)->name) :
				 count == 1)
			return 0;

	if (file->name)
		vn_error_set("the model has no %s '%s'; ", role, file->name);
	else
		vn_error_set("the model has %u %ss, so name each; ", count, role);
	vn_error_append(count ? "its %ss are" : "it has no %ss", role);
	for (unsigned int i = 0; i < count; i++)
		vn_error_append("%s '%s'", i ? "," : "",
				vneuron_model_port(model, direction, i)->name);
	return -EINVAL;
}

static int match_files(struct inference *inference, enum vneuron_direction direction)
{
	struct tensor_files *files = &inference->files[direction];
	const struct vneuron_port *port;
	bool given[VNEFF_MAX_TENSORS] = {};

	for (struct tensor_file *file = files->file; file < files->file + files->count; file++) {
		int err = find_port(inference->model, direction, file);

		if (err)
			return err;
		if (given[file->index])
			return usage_error(
				"%s '%s' is given twice", roles[direction],
				vneuron_model_port(inference->model, direction, file->index)->name);
		given[file->index] = true;
	}
	if (direction == VNEURON_OUTPUT || !inference->source.shapes_are_of_data)
		return 0;
	for (unsigned int i = 0; (port = vneuron_model_port(inference->model, direction, i)); i++)
		if (!given[i])
			return vn_fail(-EINVAL,
				       "input '%s' (%s %s) is missing; pass --input %s=FILE.npy",
				       port->name, vn_dtype_name(port->dtype),
				       vn_shape_text(port->rank, port->shape).s, port->name);
	return 0;
}

static int allocate_tensors(struct inference *inference, enum vneuron_direction direction)
{
	const struct vneuron_port *port;
	int err = 0;

	for (unsigned int i = 0;
	     !err && (port = vneuron_model_port(inference->model, direction, i)); i++)
		err = vneuron_tensor_alloc(inference->machine, inference->core, VNEURON_ON_HOST,
					   port->size, &inference->tensors[direction][i]);
	return from_runtime(err);
}

static int fill_input(struct inference *inference, const struct tensor_file *file,
		      struct array *input)
{
	const struct vneuron_port *port = vneuron_model_port(inference->model, VNEURON_INPUT,
							     file->index);
	const struct npy *array = &input->npy;
	int err;

	if (array->rank != port->rank ||
	    memcmp(array->dim, port->shape, port->rank * sizeof(u32)) != 0)
		return vn_fail(
			-EINVAL,
			"%s has the shape %s, and input '%s' needs %s; reshape it, or compile the "
			"model for that shape",
			file->path, vn_shape_text(array->rank, array->dim).s, port->name,
			vn_shape_text(port->rank, port->shape).s);
	err = array_convert(input, port->name, port->dtype);
	if (!err)
		memcpy(vneuron_tensor_data(inference->tensors[VNEURON_INPUT][file->index]),
		       array->data, array->size);
	return err;
}

static const char *memory_kind(const struct drm_vneuron_buffer_info *buffers, int count, u32 handle)
{
	for (int i = 0; i < count; i++)
		if (buffers[i].handle == handle && (buffers[i].flags & VNEURON_BUFFER_HUGEPAGES))
			return buffers[i].flags & VNEURON_BUFFER_DMA_MAPPED ?
				       "hugepages, DMA-mapped" :
				       "hugepages";
	return "driver memory";
}

/* As the device reports it, rather than as we asked for it. */
static int describe(const struct inference *inference)
{
	/* At worst a chunk for each tensor, and the model's own two. */
	static struct drm_vneuron_buffer_info buffers[VNEURON_MAX_SLOTS];
	struct vneuron *machine = inference->machine;
	unsigned int device = inference->core / cores_per_device(machine);
	int count = vneuron_query(machine, device, VNEURON_QUERY_BUFFERS, buffers, sizeof(*buffers),
				  ARRAY_SIZE(buffers));
	const struct vneuron_port *port;

	if (count < 0)
		return from_runtime(count);
	fprintf(stderr, "backend: %s\ncore: %u\n", vneuron_backend(machine), inference->core);
	for (int direction = VNEURON_INPUT; direction <= VNEURON_OUTPUT; direction++) {
		for (unsigned int i = 0;
		     (port = vneuron_model_port(inference->model, direction, i)); i++) {
			fprintf(stderr, "%s ", roles[direction]);
			vn_print_escaped(stderr, port->name);
			fprintf(stderr, ": %s\n",
				memory_kind(buffers, min_t(int, count, ARRAY_SIZE(buffers)),
					    vneuron_tensor_buffer(
						    inference->tensors[direction][i])));
		}
	}
	return 0;
}

int inference_prepare(struct inference *inference)
{
	const struct tensor_files *inputs = &inference->files[VNEURON_INPUT];
	int err = read_inputs(inference) ?: load_model(inference);

	if (!err)
		list_outputs(inference);
	for (int direction = VNEURON_INPUT; direction <= VNEURON_OUTPUT && !err; direction++)
		err = match_files(inference, direction) ?: allocate_tensors(inference, direction);
	for (unsigned int i = 0; i < inputs->count && !err; i++)
		err = fill_input(inference, &inputs->file[i], &inference->arrays.at[i]);
	return !err && inference->verbose ? describe(inference) : err;
}

int inference_run(struct inference *inference, struct drm_vneuron_completion *completion)
{
	return from_runtime(vneuron_run(inference->model, inference->tensors[VNEURON_INPUT],
					inference->tensors[VNEURON_OUTPUT], completion));
}

void inference_finish(struct inference *inference)
{
	for (unsigned int i = 0; i < VNEFF_MAX_TENSORS; i++) {
		vneuron_tensor_free(inference->tensors[VNEURON_INPUT][i]);
		vneuron_tensor_free(inference->tensors[VNEURON_OUTPUT][i]);
	}
	arrays_free(&inference->arrays);
	vneuron_model_unload(inference->model);
	vneuron_close(inference->machine);
}
