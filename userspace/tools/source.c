// SPDX-License-Identifier: MIT
#include "tools/source.h"

#include <stdlib.h>
#include <string.h>

char *split_assignment(char *argument, const char **name)
{
	char *equals = strchr(argument, '=');

	*name = equals ? argument : NULL;
	if (!equals)
		return argument;
	*equals = '\0';
	return equals + 1;
}

static int add_dim(struct source *source, char *argument)
{
	const char *name, *text = split_assignment(argument, &name);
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
	const char *text = split_assignment(argument, &shape.input), *rest = text;
	u64 size;

	while (shape.rank < VNEFF_MAX_RANK && vn_scan_number(&rest, VNEURON_MAX_DIM, &size)) {
		shape.dim[shape.rank++] = size;
		if (!*rest)
			return source_add_shape(source, &shape);
		if (!strchr("xX,", *rest++))
			break;
	}
	return usage_error("--shape takes up to %d sizes, as in INPUT=1x3x224x224, not '%s'",
			   VNEFF_MAX_RANK, text);
}

int source_option(struct source *source, int letter, char *argument)
{
	if (letter == 'd')
		return add_dim(source, argument);
	if (letter == 's')
		return add_shape(source, argument);
	source->no_winograd = true;
	return 0;
}

static bool has_suffix(const char *path, const char *suffix)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcasecmp(dot, suffix);
}

static int compile(const struct source *source, const struct vn_blob *onnx, struct vn_blob *vneff)
{
	struct vn_compile_options options = {
		.name = basename(source->path),
		.dims = source->dims,
		.dim_count = source->dim_count,
		.shapes = source->shapes,
		.shape_count = source->shape_count,
		.shapes_are_of_data = source->shapes_are_of_data,
		.no_winograd = source->no_winograd,
	};

	return vn_compile(onnx, &options, vneff);
}

int source_read(const struct source *source, struct vn_blob *vneff, bool *compiled)
{
	struct vn_blob file;
	struct vneff model;
	int err = vn_file_read(source->path, &file);

	if (err)
		return err;
	/* The name decides only where the contents are too damaged to. */
	*compiled = !vneff_recognise(file.data, file.size) && !has_suffix(source->path, ".vneff");
	err = *compiled ? compile(source, &file, vneff) : vneff_parse(&model, file.data, file.size);
	if (!err && !*compiled &&
	    (source->dim_count || (source->shape_count && !source->shapes_are_of_data)))
		err = vn_fail(-EINVAL,
			      "its shapes were fixed when it was compiled; drop --dim and --shape, "
			      "or pass the .onnx");
	if (!err && !*compiled && source->no_winograd)
		err = vn_fail(-EINVAL,
			      "it is compiled already; drop --no-winograd, or pass the .onnx");
	if (err || *compiled)
		free(file.data);
	else
		*vneff = file;
	return err ? vn_fail_at(err, "%s", source->path) : 0;
}
