// SPDX-License-Identifier: MIT
#include "tools/vneuron/parts.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "model/vneff.h"
#include "tools/shared/command.h"

/* The newest of a name is the one that counts. */
struct left_tensor {
	struct left_tensor *older;
	struct vneuron_tensor *tensor;
	char name[];
};

bool has_questions(const struct vneuron_model *model)
{
	const struct vneuron_port *first = vneuron_model_port(model, VNEURON_OUTPUT, 0);

	return first && vn_is_part_port(first->name);
}

unsigned int count_own_inputs(const struct vneuron_model *model)
{
	unsigned int count = vneuron_model_port_count(model, VNEURON_INPUT);

	while (count && vn_is_part_port(vneuron_model_port(model, VNEURON_INPUT, count - 1)->name))
		count--;
	return count;
}

static int add_tensor(struct parts *parts, const char *name, u64 size,
		      struct vneuron_tensor **tensor)
{
	struct left_tensor *left = calloc(1, sizeof(*left) + strlen(name) + 1);
	int err;

	if (!left)
		return vn_out_of_memory();
	memcpy(left->name, name, strlen(name) + 1);
	left->older = parts->tensors;
	parts->tensors = left;
	err = vneuron_tensor_alloc(parts->machine, parts->core, VNEURON_ON_HOST, size,
				   &left->tensor);
	*tensor = left->tensor;
	return from_runtime(err);
}

/* The only one that no part has left is the draw, and a command makes the first. */
int parts_find_inputs(struct parts *parts, const struct vneuron_model *model,
		      struct vneuron_tensor **inputs, unsigned int first)
{
	const struct vneuron_port *port;
	int err = 0;

	for (unsigned int i = first; !err && (port = vneuron_model_port(model, VNEURON_INPUT, i));
	     i++) {
		const struct left_tensor *left = parts->tensors;

		while (left && strcmp(left->name, port->name) != 0)
			left = left->older;
		if (left) {
			inputs[i] = left->tensor;
			continue;
		}
		err = add_tensor(parts, port->name, port->size, &inputs[i]);
		if (!err)
			memset(vneuron_tensor_data(inputs[i]), 0, port->size);
	}
	return err;
}

/* The compiler has seen that there is room. */
static void add_finding(struct parts *parts, const void *bytes, size_t size)
{
	memcpy(parts->bytes + parts->findings.size, bytes, size);
	parts->findings = (struct vn_blob){ parts->bytes, parts->findings.size + size };
}

static int answer(struct parts *parts, const struct vneuron_port *question, const void *data)
{
	int64_t *numbers = calloc(question->size / (vneuron_dtype_size(question->dtype) ?: 1),
				  VN_ANSWER_ROOM * sizeof(*numbers));
	struct vneuron_tensor *tensor;
	int64_t length;
	int err;

	if (!numbers)
		return vn_out_of_memory();
	length = vneuron_answer(question, data, numbers);
	err = length < 0 ? from_runtime((int)length) :
			   add_tensor(parts, question->name, length * sizeof(*numbers), &tensor);
	if (!err && length > 0)
		memcpy(vneuron_tensor_data(tensor), numbers, length * sizeof(*numbers));
	add_finding(parts, &length, sizeof(length));
	free(numbers);
	return err;
}

int parts_run(struct parts *parts, struct vneuron_model *model,
	      struct vneuron_tensor *const *inputs)
{
	static struct vneuron_tensor *outputs[VNEFF_MAX_TENSORS];
	const struct vneuron_port *port;
	int err = 0;

	for (unsigned int i = 0; !err && (port = vneuron_model_port(model, VNEURON_OUTPUT, i)); i++)
		err = add_tensor(parts, port->name, port->size, &outputs[i]);
	if (!err)
		err = from_runtime(vneuron_run_bucket(model, 0, inputs, outputs, NULL));
	for (unsigned int i = 0; !err && (port = vneuron_model_port(model, VNEURON_OUTPUT, i));
	     i++) {
		if (vn_question_of(port->name) == VN_SIZE)
			add_finding(parts, vneuron_tensor_data(outputs[i]), port->size);
		else if (vn_question_of(port->name) != VN_KEPT)
			err = answer(parts, port, vneuron_tensor_data(outputs[i]));
	}
	return err;
}

void parts_free(struct parts *parts)
{
	for (struct left_tensor *left = parts->tensors, *older; left; left = older) {
		older = left->older;
		vneuron_tensor_free(left->tensor);
		free(left);
	}
}
