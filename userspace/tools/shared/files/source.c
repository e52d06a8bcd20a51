// SPDX-License-Identifier: MIT
#include "tools/shared/files/source.h"

#include <string.h>
#include <sys/stat.h>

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

static bool has_size(const struct vn_dim_option *dim, u32 size)
{
	for (u32 i = 0; i < dim->count; i++)
		if (dim->sizes[i] == size)
			return true;
	return false;
}

static char *trimmed(char *text)
{
	size_t length;

	text += strspn(text, " ");
	for (length = strlen(text); length && text[length - 1] == ' '; length--)
		text[length - 1] = '\0';
	return text;
}

static int add_dim(struct source *source, char *argument)
{
	struct vn_dim_option dim = { .sizes = source->sizes + source->size_count };
	char *list = split_at(strrchr(argument, '='), argument, &dim.name);

	if (!dim.name)
		return usage_error("--dim takes NAME=N or NAME=N,N..., not '%s'", list);
	if (source->dim_count == ARRAY_SIZE(source->dims))
		return usage_error("there are too many --dim options");
	while (list) {
		u64 size;
		int err = parse_count("--dim", trimmed(strsep(&list, ",")), 0, VNEURON_MAX_DIM,
				      &size);

		if (err)
			return err;
		if (has_size(&dim, size))
			continue;
		if (source->size_count == ARRAY_SIZE(source->sizes))
			return usage_error(
				"--dim has more sizes than the %d buckets of a model; list fewer",
				VNEFF_MAX_BUCKETS);
		source->sizes[source->size_count++] = size;
		dim.count++;
	}
	source->dims[source->dim_count++] = dim;
	return 0;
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
	else if (!strcmp(name, "int8"))
		source->precision = VNEURON_DTYPE_INT8;
	else if (!strcmp(name, "fp32"))
		source->precision = VNEURON_DTYPE_NONE;
	else
		return usage_error("--precision takes fp32, bf16, fp16 or int8, not '%s'", name);
	return 0;
}

static int set_weights(struct source *source, const char *name)
{
	static const char *const names[] = {
		[VN_WEIGHTS_FP16] = "fp16",
		[VN_WEIGHTS_BF16] = "bf16",
		[VN_WEIGHTS_INT8] = "int8",
		[VN_WEIGHTS_INT4] = "int4",
	};

	for (source->weights = VN_WEIGHTS_FP16; source->weights < ARRAY_SIZE(names);
	     source->weights++)
		if (!strcmp(name, names[source->weights]))
			return 0;
	return usage_error("--weights takes fp16, bf16, int8 or int4, not '%s'", name);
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

/* Only the model's names can tell which '=' is the one between the two. */
static int add_state(struct source *source, const char *pair)
{
	if (!strchr(pair, '='))
		return usage_error("--state takes INPUT=OUTPUT, not '%s'", pair);
	if (source->state_count == ARRAY_SIZE(source->states))
		return usage_error("there are too many --state options");
	source->states[source->state_count++] = pair;
	return 0;
}

int source_option(struct source *source, int letter, char *argument)
{
	if (letter == 'd')
		return add_dim(source, argument);
	if (letter == 's')
		return add_shape(source, argument);
	if (letter == 'C')
		return add_constants(source, argument);
	if (letter == 'R')
		return add_state(source, argument);
	if (letter == 'P')
		return set_precision(source, argument);
	if (letter == 'W')
		return set_weights(source, argument);
	if (letter == 'N')
		return parse_count("--cores", argument, 1, VNEFF_MAX_STAGES, &source->cores);
	if (letter == 'S')
		return parse_count("--seed", argument, 0, INT64_MAX, &source->seed);
	source->no_winograd = true;
	return 0;
}

int source_refuse_options(const struct source *source)
{
	const struct {
		const char *name;
		bool given;
	} options[] = {
		{ "--dim", source->dim_count },
		{ "--shape", source->shape_count && !source->shapes_are_of_data },
		{ "--const", source->constants.count },
		{ "--state", source->state_count },
		{ "--precision", source->precision },
		{ "--weights", source->weights },
		{ "--cores", source->cores },
		{ "--seed", source->seed },
		{ "--no-winograd", source->no_winograd },
	};
	int err = 0;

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
