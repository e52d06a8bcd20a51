// SPDX-License-Identifier: MIT
/* Which of a model's buckets a call is for. Nothing is padded: one fits exactly, or none does. */
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "libvneuron/model.h"

static bool has_shape(const struct vneuron_port *port, const u32 *dim, u32 rank)
{
	return port->rank == rank && (!rank || !memcmp(port->shape, dim, rank * sizeof(*dim)));
}

/* How many of @count ports have those shapes or sizes, before the first that does not. */
static u32 shapes_that_fit(const struct vneuron_port *ports, u32 count,
			   const struct vneuron_shape *shapes)
{
	u32 i = 0;

	while (i < count && has_shape(&ports[i], shapes[i].dim, shapes[i].rank))
		i++;
	return i;
}

static u32 sizes_that_fit(const struct vneuron_port *ports, u32 count, const uint64_t *sizes)
{
	u32 i = 0;

	while (i < count && ports[i].size == sizes[i])
		i++;
	return i;
}

static const char *name_of(const struct vneuron_model *model, u32 bucket)
{
	return model->file.strings + model->file.buckets[bucket].name;
}

/* The list comes last, since a long one is cut short. */
static int list_buckets(const struct vneuron_model *model, u32 input, bool in_bytes)
{
	vn_error_append(
		", and no bucket of the model fits%s; compile it for that size too, or pass "
		"one of",
		input ? " that with the inputs before it" : "");
	for (u32 bucket = 0; bucket < model->file.bucket_count; bucket++) {
		const struct vneuron_port *port = &vn_model_ports(model, bucket)[input];

		vn_error_append("%s %s (%s", bucket ? "," : ":",
				vn_shape_text(port->rank, port->shape).s, name_of(model, bucket));
		if (in_bytes)
			vn_error_append(", %llu bytes", (u64)port->size);
		vn_error_append(")");
	}
	return -EINVAL;
}

int vneuron_bucket_of_shapes(const struct vneuron_model *model, const struct vneuron_shape *inputs,
			     unsigned int *result)
{
	u32 count = model->file.info->input_count, most = 0;

	for (u32 bucket = 0; bucket < model->file.bucket_count; bucket++) {
		u32 fit = shapes_that_fit(vn_model_ports(model, bucket), count, inputs);

		if (fit == count || model->file.bucket_count == 1) {
			*result = bucket;
			return 0;
		}
		most = max(most, fit);
	}
	vn_error_set("input '%s' has the shape %s", model->ports[most].name,
		     vn_shape_text(inputs[most].rank, inputs[most].dim).s);
	return list_buckets(model, most, false);
}

struct match {
	u32 count;
	u32 buckets[2]; /* the first */
};

static void add_match(struct match *match, u32 bucket)
{
	if (match->count < ARRAY_SIZE(match->buckets))
		match->buckets[match->count] = bucket;
	match->count++;
}

int vneuron_bucket_of_sizes(const struct vneuron_model *model, const uint64_t *inputs,
			    const uint64_t *outputs, unsigned int *result)
{
	const struct vneff_info *info = model->file.info;
	struct match by_inputs = {}, by_all = {};
	const struct match *match = &by_inputs;
	u32 most = 0;

	for (u32 bucket = 0; bucket < model->file.bucket_count; bucket++) {
		const struct vneuron_port *ports = vn_model_ports(model, bucket);
		u32 fit = sizes_that_fit(ports, info->input_count, inputs);

		most = max(most, fit);
		if (fit < info->input_count && model->file.bucket_count > 1)
			continue;
		add_match(&by_inputs, bucket);
		if (outputs && sizes_that_fit(ports + info->input_count, info->output_count,
					      outputs) == info->output_count)
			add_match(&by_all, bucket);
	}
	if (by_all.count)
		match = &by_all;
	if (!match->count) {
		vn_error_set("input '%s' has %llu bytes", model->ports[most].name,
			     (u64)inputs[most]);
		return list_buckets(model, most, true);
	}
	if (match->count > 1)
		return vn_fail(-EINVAL,
			       "tensors of these sizes fit both the bucket %s and the bucket %s, "
			       "and this call has no shapes to tell them by; compile the two into "
			       "separate files",
			       name_of(model, match->buckets[0]),
			       name_of(model, match->buckets[1]));
	*result = match->buckets[0];
	return 0;
}
