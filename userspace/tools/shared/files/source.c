// SPDX-License-Identifier: MIT
#include "tools/shared/files/source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/shared/files/progress.h"

static char *split_at(char *equals, char *argument, const char **name)
{
	*name = equals ? argument : NULL;
	if (!equals)
		return argument;
	*equals = '\0';
	return equals + 1;
}

/* A name or a path may hold a '=' too, so it is the first that an existing file follows, if any. */
char *split_assignment(char *argument, const char **name)
{
	char *equals = strchr(argument, '=');
	struct stat status;

	while (equals && stat(equals + 1, &status))
		equals = strchr(equals + 1, '=');
	if (!equals && stat(argument, &status))
		equals = strchr(argument, '=');
	return split_at(equals, argument, name);
}

static int add_dim(struct source *source, char *argument)
{
	const char *name, *text = split_at(strrchr(argument, '='), argument, &name);
	u64 value;
	int err;

	if (!name)
		return usage_error("--dim takes NAME=N, not '%s'", text);
	if (source->dim_count == ARRAY_SIZE(source->dims))
		return usage_error("there are too many --dim options");
	err = parse_count("--dim", text, 0, VNEURON_MAX_DIM, &value);
	if (!err)
		source->dims[source->dim_count++] = (struct vn_dim_option){ name, value };
	return err;
}

int source_add_shape(struct source *source, const struct vn_shape_option *shape)
{
	if (source->shape_count == ARRAY_SIZE(source->shapes))
		return usage_error("there are more inputs than a model can have");
	source->shapes[source->shape_count++] = *shape;
	return 0;
}

static int add_shape(struct source *source, char *argument)
{
	struct vn_shape_option shape = {};
	const char *text = split_at(strrchr(argument, '='), argument, &shape.input), *rest = text;
	u64 size;

	if (!strcmp(text, "scalar"))
		return source_add_shape(source, &shape);
	while (shape.rank < VNEFF_MAX_RANK && vn_scan_number(&rest, VNEURON_MAX_DIM, &size)) {
		shape.dim[shape.rank++] = size;
		if (!*rest)
			return source_add_shape(source, &shape);
		if (!strchr("xX,", *rest++))
			break;
	}
	if (shape.rank == VNEFF_MAX_RANK && vn_scan_number(&rest, UINT64_MAX, &size))
		return usage_error("the shape %s has over %d axes; merge some", text,
				   VNEFF_MAX_RANK);
	return usage_error("--shape takes up to %d sizes, as in INPUT=1x3x224x224, not '%s'",
			   VNEFF_MAX_RANK, text);
}

static int set_precision(struct source *source, const char *name)
{
	if (!strcmp(name, "bf16"))
		source->precision = VNEURON_DTYPE_BFLOAT16;
	else if (!strcmp(name, "fp16"))
		source->precision = VNEURON_DTYPE_FLOAT16;
	else if (!strcmp(name, "fp32"))
		source->precision = VNEURON_DTYPE_NONE;
	else
		return usage_error("--precision takes fp32, bf16 or fp16, not '%s'", name);
	return 0;
}

static int add_constants(struct source *source, char *argument)
{
	const char *name, *path = split_assignment(argument, &name);
	int err = arrays_read(&source->constants, name, path);

	if (!err && source->constants.count &&
	    !source->constants.at[source->constants.count - 1].name)
		return usage_error("--const takes NAME=FILE.npy or FILE.npz, not '%s'", path);
	return err;
}

int source_option(struct source *source, int letter, char *argument)
{
	if (letter == 'd')
		return add_dim(source, argument);
	if (letter == 's')
		return add_shape(source, argument);
	if (letter == 'C')
		return add_constants(source, argument);
	if (letter == 'P')
		return set_precision(source, argument);
	source->no_winograd = true;
	return 0;
}

/* Gives each constant the type of its input. The compiler refuses one that has no input. */
static int convert_constants(const struct vn_interface *interface, void *context)
{
	struct arrays *constants = context;
	int err = 0;

	for (struct array *array = constants->at; array < constants->at + constants->count;
	     array++) {
		for (const struct array *earlier = constants->at; earlier < array; earlier++)
			if (!strcmp(earlier->name, array->name))
				return usage_error("--const gives '%s' twice", array->name);
		for (size_t i = 0; i < interface->input_count && !err; i++)
			if (!strcmp(interface->inputs[i].name, array->name))
				err = interface->inputs[i].dtype ?
					      array_convert(array, array->name,
							    interface->inputs[i].dtype) :
					      0;
	}
	return err;
}

static int compile(struct source *source, const struct vn_blob *onnx, struct vn_blob *vneff)
{
	static struct vn_frozen_input frozen[VNEFF_MAX_TENSORS];
	struct vn_compile_options options = {
		.name = basename(source->path),
		.path = source->path,
		.dims = source->dims,
		.dim_count = source->dim_count,
		.shapes = source->shapes,
		.shape_count = source->shape_count,
		.frozen = frozen,
		.frozen_count = source->constants.count,
		.shapes_are_of_data = source->shapes_are_of_data,
		.no_winograd = source->no_winograd,
		.precision = source->precision,
		.opened = source->opened,
		.progress = progress_start() ? progress_show : NULL,
	};
	int err = options.frozen_count ? vn_describe(onnx, convert_constants, &source->constants) :
					 0;

	for (size_t i = 0; i < options.frozen_count; i++)
		frozen[i] = (struct vn_frozen_input){ array_shape(&source->constants.at[i]),
						      source->constants.at[i].npy.data };
	err = err ?: vn_compile(onnx, &options, vneff);
	progress_end();
	arrays_free(&source->constants);
	return err;
}

static int check_compiled(const struct source *source, const struct vn_blob *file)
{
	const struct {
		const char *name;
		bool given;
	} options[] = {
		{ "--dim", source->dim_count },
		{ "--shape", source->shape_count && !source->shapes_are_of_data },
		{ "--const", source->constants.count },
		{ "--precision", source->precision },
		{ "--no-winograd", source->no_winograd },
	};
	struct vneff model;
	int err = vneff_parse(&model, file->data, file->size);

	if (err)
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (options[i].given && err)
			vn_error_append(" and %s", options[i].name);
		else if (options[i].given)
			err = vn_fail(-EINVAL, "it is compiled already; drop %s", options[i].name);
	}
	if (err)
		vn_error_append(", or pass the .onnx");
	return err;
}

/* The name decides only where the contents are too damaged to. */
bool source_is_compiled(const struct source *source, const struct vn_blob *file)
{
	return vneff_recognise(file->data, file->size) || has_suffix(source->path, ".vneff");
}

int source_read_file(const struct source *source, struct vn_blob *file)
{
	char start[64];
	struct stat status;

	/* Without reading it all, which might not fit. */
	if (!stat(source->path, &status) && status.st_size > VN_MAX_ONNX_SIZE &&
	    vn_file_read_line(source->path, memset(start, 0, sizeof(start)), sizeof(start)) &&
	    !source_is_compiled(source, &(struct vn_blob){ start, strlen(start) }))
		return vn_fail(-EBADMSG, "%s: " VN_ONNX_TOO_LARGE, source->path);
	return vn_file_read(source->path, file);
}

int source_read(struct source *source, struct vn_blob *vneff, bool *compiled)
{
	struct vn_blob file;
	int err = source_read_file(source, &file);

	if (err)
		return err;
	*compiled = !source_is_compiled(source, &file);
	err = *compiled ? compile(source, &file, vneff) : check_compiled(source, &file);
	if (err || *compiled)
		free(file.data);
	else
		*vneff = file;
	return err && err != -EUSAGE ? vn_fail_at(err, "%s", source->path) : err;
}
