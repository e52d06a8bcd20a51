// SPDX-License-Identifier: MIT
#include "tools/vneuron/inference.h"

#include <stdlib.h>
#include <string.h>

#include "common/core_list.h"
#include "tools/shared/ports.h"
#include "tools/vneuron/target.h"

int inference_option(void *context, int letter, char *argument)
{
	struct inference *inference = context;
	u64 core = 0;
	int err;

	switch (letter) {
	case 'i':
		return exchange_add_file(&inference->exchange, VNEURON_INPUT, argument);
	case 'o':
		return exchange_add_file(&inference->exchange, VNEURON_OUTPUT, argument);
	case 'c':
		err = parse_count("--core", argument, 0, INT32_MAX, &core);
		inference->core = core;
		inference->core_chosen = true;
		return err;
	case 't':
		return parse_count("--timeout", argument, 1, UINT32_MAX / 1000,
				   &inference->timeout_seconds);
	case 'k':
		inference->rank_chosen = true;
		return parse_count("--rank", argument, 0, VNEURON_MAX_RANKS - 1, &inference->rank);
	case 'K':
		return parse_count("--world-size", argument, 1, VNEURON_MAX_RANKS,
				   &inference->world_size);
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

static const struct array *find_array(const struct arrays *arrays, const char *name)
{
	for (unsigned int i = 0; name && i < arrays->count; i++)
		if (!strcmp(arrays->at[i].name, name))
			return &arrays->at[i];
	return NULL;
}

static bool is_same_array(const struct npy *a, const struct npy *b)
{
	return !strcmp(a->type, b->type) && a->rank == b->rank &&
	       !memcmp(a->dim, b->dim, a->rank * sizeof(*a->dim)) &&
	       !memcmp(a->data, b->data, a->size);
}

static bool is_real_array(const struct array *array)
{
	return !strncmp(array->npy.type, "float", strlen("float"));
}

/* Equal values count as the same in any type. This may convert @array. */
static int require_same_values(struct array *array, const struct array *frozen)
{
	u32 dtype = is_real_array(array) && is_real_array(frozen) ? VNEURON_DTYPE_FLOAT32 :
								    VNEURON_DTYPE_INT64;
	struct array copy = *frozen;
	bool same;

	if (is_same_array(&array->npy, &frozen->npy))
		return 0;
	copy.npy.data = copy.npy.file.data = malloc(frozen->npy.size + 1);
	if (!copy.npy.data)
		return vn_out_of_memory();
	memcpy(copy.npy.data, frozen->npy.data, frozen->npy.size);
	same = strcmp(array->npy.type, copy.npy.type) != 0 &&
	       !array_convert(array, array->name, dtype) &&
	       !array_convert(&copy, copy.name, dtype) && is_same_array(&array->npy, &copy.npy);
	free(copy.npy.file.data);
	if (same)
		return 0;
	if (has_suffix(array->path, ".npz"))
		return usage_error("input '%s' is one array in %s and another in %s; "
				   "pass only the other inputs, each as --input NAME=%s",
				   array->name, array->path, frozen->path, array->path);
	return usage_error("input '%s' is one array in %s and another in %s; drop its --input",
			   array->name, array->path, frozen->path);
}

/* So that --const can just be added to a command, whose archive may hold every input. */
static int drop_frozen_inputs(struct exchange *exchange, const struct arrays *constants)
{
	struct side *inputs = &exchange->sides[VNEURON_INPUT];
	struct arrays *arrays = &exchange->arrays;

	for (unsigned int i = arrays->count; i--;) {
		struct array *array = &arrays->at[i];
		const struct array *frozen = find_array(constants, array->name);
		int err;

		if (!frozen)
			continue;
		err = require_same_values(array, frozen);
		if (err)
			return err;
		free(array->name);
		free(array->npy.file.data);
		*array = arrays->at[--arrays->count];
		inputs->files[i] = inputs->files[--inputs->file_count];
	}
	return 0;
}

/* Before the model, since an ONNX model is compiled for their shapes. */
static int read_inputs(struct inference *inference)
{
	struct exchange *exchange = &inference->exchange;
	int err;

	inference->source.shapes_are_of_data = exchange->sides[VNEURON_INPUT].file_count ||
					       !inference->zero_missing_inputs;
	err = exchange_read(exchange);
	if (!err)
		err = drop_frozen_inputs(exchange, &inference->source.constants);
	for (unsigned int i = 0; i < exchange->arrays.count && !err; i++) {
		struct vn_shape_option shape = array_shape(&exchange->arrays.at[i]);

		err = source_add_shape(&inference->source, &shape);
	}
	return err;
}

/* Ray and Slurm have given the other cores to somebody else. */
static int claim_chosen_core(const struct inference *inference, unsigned int core)
{
	struct vn_core_list visible;
	int named = vn_read_visible_cores(vneuron_core_count(inference->machine), &visible);
	bool allowed = !named;

	if (named < 0)
		return named;
	for (unsigned int i = 0; named && i < visible.count; i++)
		allowed |= visible.ids[i] == core;
	if (!allowed)
		return vn_fail(-EINVAL,
			       "core %u is not among those of " VN_VISIBLE_CORES
			       "; choose one of them, or unset it",
			       core);
	return from_runtime(vneuron_claim(inference->machine, &core, 1));
}

static int claim_cores(struct inference *inference, unsigned int *cores, unsigned int count)
{
	int err = from_runtime(vneuron_open(&inference->machine));

	for (unsigned int i = 0; i < count && !err; i++) {
		cores[i] = inference->core + i;
		err = inference->core_chosen ?
			      claim_chosen_core(inference, cores[i]) :
			      from_runtime(vneuron_claim_any(inference->machine, &cores[i]));
		if (err && count > 1)
			vn_error_locate("the model is a pipeline of %u cores, and got %u", count,
					i);
	}
	if (!err)
		inference->core = cores[0];
	return err;
}

static int load_on_cores(struct inference *inference, const struct vneff_file *vneff)
{
	/* An empty file has no bytes to point at. */
	const void *bytes = vneff->fd < 0 ? vneff->data ?: "" : NULL;
	unsigned int cores[VNEFF_MAX_STAGES],
		count = max(vneuron_count_stages(bytes, vneff->size, vneff->fd), 1);

	cores[0] = inference->core;
	return (inference->machine ? 0 : claim_cores(inference, cores, count)) ?:
		       from_runtime(vneuron_model_load_stages(inference->machine, cores, count,
							      bytes, vneff->size, vneff->fd,
							      &inference->model));
}

static void warn(const char *message)
{
	fprintf(stderr, "vneuron: %s\n", message);
}

static int join_job(const struct inference *inference)
{
	const struct vneuron_rank rank = { inference->rank, inference->world_size, .warn = warn };
	struct vneuron_world *world = NULL;
	int err = from_runtime(
		vneuron_world_create(inference->machine, inference->core, &rank, &world)  ?:
			vneuron_model_set_world(inference->model, world, rank.world_size) ?:
			vneuron_world_join(world));

	vneuron_world_free(world);
	return err;
}

/* In the place of the part before, if there was one. */
static int load_model(struct inference *inference, struct model_file *file)
{
	struct vneff_file vneff;
	int err = model_file_vneff(file, &vneff);

	if (err)
		return err;
	vneuron_model_unload(inference->model);
	inference->model = NULL;
	err = load_on_cores(inference, &vneff);
	close_vneff(&vneff);
	if (err == -EBADMSG)
		return vn_fail_at(err, "%s", inference->source.path);
	if (err)
		return err;
	vneuron_model_set_timeout(inference->model, inference->timeout_seconds * 1000);
	inference->parts.machine = inference->machine;
	inference->parts.core = inference->core;
	inference->own_inputs = file->is_vneff ?
					vneuron_model_port_count(inference->model, VNEURON_INPUT) :
					count_own_inputs(inference->model);
	return 0;
}

static void list_ports(struct inference *inference)
{
	for (int direction = VNEURON_INPUT; direction <= VNEURON_OUTPUT; direction++) {
		struct side *side = &inference->exchange.sides[direction];
		unsigned int all = vneuron_model_port_count(inference->model, direction);
		unsigned int own = direction == VNEURON_INPUT ? inference->own_inputs : all;

		side->state_count = vneuron_model_port_count(inference->model, VNEURON_STATE_INPUT);
		side->port_count = own + side->state_count;
		for (unsigned int i = 0; i < side->port_count; i++)
			side->ports[i] = port_or_state(inference->model, inference->bucket,
						       direction, i < own ? i : i - own + all);
	}
}

/* Files are matched by name, which is the same in every bucket. With none, the first will do. */
static int choose_bucket(struct inference *inference)
{
	static struct vneuron_shape shapes[VNEFF_MAX_TENSORS];
	int err;

	list_ports(inference);
	err = exchange_match_inputs(&inference->exchange, inference->source.shapes_are_of_data);
	if (err || !inference->source.shapes_are_of_data ||
	    inference->own_inputs < vneuron_model_port_count(inference->model, VNEURON_INPUT))
		return err;
	for (unsigned int i = 0; i < vneuron_model_port_count(inference->model, VNEURON_INPUT);
	     i++) {
		const struct npy *array = exchange_array(&inference->exchange, i);

		shapes[i] = (struct vneuron_shape){ array->dim, array->rank };
	}
	err = from_runtime(vneuron_bucket_of_shapes(inference->model, shapes, &inference->bucket));
	list_ports(inference);
	return err;
}

static int allocate_tensor(struct inference *inference, enum vneuron_direction direction,
			   unsigned int index)
{
	struct vneuron_tensor **tensor = &inference->tensors[direction][index];
	struct side *side = &inference->exchange.sides[direction];
	int err = vneuron_tensor_alloc(inference->machine, inference->core, VNEURON_ON_HOST,
				       side->ports[index]->size, tensor);

	if (!err)
		side->data[index] = vneuron_tensor_data(*tensor);
	return from_runtime(err);
}

/* A state gets one only on its way from a file. */
static int allocate_tensors(struct inference *inference, enum vneuron_direction direction)
{
	const struct side *side = &inference->exchange.sides[direction];
	int err = 0;

	for (unsigned int i = 0; i < side->port_count && !err; i++)
		if (i < side->port_count - side->state_count ||
		    (direction == VNEURON_INPUT && exchange_array(&inference->exchange, i)))
			err = allocate_tensor(inference, direction, i);
	return err;
}

static int write_state(struct inference *inference)
{
	const struct side *inputs = &inference->exchange.sides[VNEURON_INPUT];
	unsigned int first = inputs->port_count - inputs->state_count;
	int err = 0;

	for (unsigned int i = first; i < inputs->port_count && !err; i++)
		if (inputs->data[i])
			err = from_runtime(vneuron_state_write(inference->model, i - first,
							       inputs->data[i],
							       inputs->ports[i]->size));
	return err;
}

int inference_read_state(struct inference *inference)
{
	const struct side *outputs = &inference->exchange.sides[VNEURON_OUTPUT];
	unsigned int first = outputs->port_count - outputs->state_count;
	int err = 0;

	for (unsigned int i = first; i < outputs->port_count && !err; i++) {
		err = allocate_tensor(inference, VNEURON_OUTPUT, i);
		if (!err)
			err = from_runtime(vneuron_state_read(inference->model, i - first,
							      outputs->data[i],
							      outputs->ports[i]->size));
	}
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
						    direction == VNEURON_INPUT ?
							    inference->inputs[i] :
							    inference->tensors[direction][i])));
		}
	}
	return 0;
}

static int find_declarations(struct inference *inference, const struct model_file *file)
{
	return file->is_vneff ? 0 :
				vn_describe(&file->bytes, &file->options,
					    exchange_find_declarations, &inference->exchange);
}

static int fill_inputs(struct inference *inference, const struct model_file *file)
{
	return choose_bucket(inference)				  ?:
		       find_declarations(inference, file)	  ?:
		       allocate_tensors(inference, VNEURON_INPUT) ?:
		       exchange_fill_inputs(&inference->exchange) ?:
								    write_state(inference);
}

static int bind_inputs(struct inference *inference)
{
	memcpy(inference->inputs, inference->tensors[VNEURON_INPUT], sizeof(inference->inputs));
	return parts_find_inputs(&inference->parts, inference->model, inference->inputs,
				 inference->own_inputs);
}

static int load_last_part(struct inference *inference)
{
	struct model_file file;
	int err = model_file_open(&file, &inference->source);

	/* The ranks of a job join it with one model. */
	if (inference->in_parts && !inference->world_size)
		inference->source.findings = &inference->parts.findings;
	err = err				    ?:
		      load_model(inference, &file)  ?:
		      fill_inputs(inference, &file) ?:
						      bind_inputs(inference);
	while (!err && !file.is_vneff && has_questions(inference->model))
		err = parts_run(&inference->parts, inference->model, inference->inputs) ?:
			      load_model(inference, &file)				?:
			      bind_inputs(inference);
	if (!err && inference->parts.findings.size) {
		list_ports(inference);
		err = find_declarations(inference, &file);
	}
	model_file_close(&file);
	return err;
}

int inference_prepare(struct inference *inference)
{
	int err = inference->rank_chosen == !inference->world_size ?
			  usage_error("give --rank and --world-size together") :
			  read_inputs(inference);

	if (!err)
		err = load_last_part(inference);
	if (!err)
		err = exchange_match_outputs(&inference->exchange);
	if (!err)
		err = allocate_tensors(inference, VNEURON_OUTPUT);
	if (!err && inference->trace_path)
		err = from_runtime(vneuron_trace_start(inference->model));
	if (!err && inference->world_size)
		err = join_job(inference);
	if (!err && inference->verbose)
		err = describe(inference);
	return err;
}

int inference_run(struct inference *inference, struct drm_vneuron_completion *completion)
{
	return from_runtime(vneuron_run_bucket(inference->model, inference->bucket,
					       inference->inputs,
					       inference->tensors[VNEURON_OUTPUT], completion));
}

void inference_finish(struct inference *inference)
{
	for (unsigned int i = 0; i < VNEFF_MAX_TENSORS; i++) {
		vneuron_tensor_free(inference->tensors[VNEURON_INPUT][i]);
		vneuron_tensor_free(inference->tensors[VNEURON_OUTPUT][i]);
	}
	parts_free(&inference->parts);
	arrays_free(&inference->exchange.arrays);
	vneuron_model_unload(inference->model);
	vneuron_close(inference->machine);
}
