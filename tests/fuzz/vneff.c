// SPDX-License-Identifier: MIT
/* A .vneff is parsed as it is. Then, with its sizes and checksum put right, it is loaded and run. */
#include <string.h>

#include "fuzz.h"
#include "libvneuron/model.h"
#include "model/format.h"

/* Memory is backed as it is allocated, and more of it would only be slower. */
#define MAX_BYTES (256 << 10)
#define MAX_PORTS 8

static const unsigned int cores[] = { 0, 1, 2, 3 };
static struct vneuron *machine;

static void sum_weights(struct vn_blob file, u64 start)
{
	struct vneff_trailer sum = {};
	u64 end = file.size - sizeof(sum);

	for (u64 block = 0, at = start; at < end; block++, at += VNEFF_BLOCK_SIZE)
		vneff_add_block(&sum, XXH3_128bits_withSeed((char *)file.data + at,
							    min_t(u64, VNEFF_BLOCK_SIZE, end - at),
							    block));
	memcpy((char *)file.data + end, &sum, sizeof(sum));
}

static void repair(struct vn_blob file)
{
	const size_t start = sizeof(struct vneff_prefix);
	struct vneff_header *header = file.data;
	u64 end = file.size;

	if (file.size < sizeof(*header) + sizeof(struct vneff_trailer))
		return;
	header->prefix.file_size = file.size;
	if (header->prefix.version > 1) {
		end = clamp_t(u64, header->weights_start, sizeof(*header),
			      file.size - sizeof(struct vneff_trailer));
		header->weights_start = end;
		sum_weights(file, end);
	}
	XXH128_canonicalFromHash((XXH128_canonical_t *)header->prefix.checksum,
				 XXH3_128bits((char *)file.data + start, end - start));
}

static bool is_small(const struct vneff *model)
{
	for (u32 i = 0; i < model->tensor_count; i++)
		if (vneff_tensor_size(&model->tensors[i]) > MAX_BYTES)
			return false;
	return vneff_port_count(model) <= MAX_PORTS && vneff_device_memory(model) <= MAX_BYTES;
}

static void run(struct vneuron_model *model, u32 bucket)
{
	struct vneuron_tensor *tensors[2][MAX_PORTS] = {};
	const struct vneuron_port *port;
	int err = 0;

	for (int way = VNEURON_INPUT; way <= VNEURON_OUTPUT; way++)
		for (u32 i = 0; !err && (port = vneuron_bucket_port(model, bucket, way, i)); i++)
			err = vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, port->size,
						   &tensors[way][i]);
	vneuron_model_set_timeout(model, 1);
	vneuron_model_check_nan(model, true);
	if (err || vneuron_run(model, tensors[VNEURON_INPUT], tensors[VNEURON_OUTPUT], NULL))
		must_explain();
	for (int way = VNEURON_INPUT; way <= VNEURON_OUTPUT; way++)
		for (u32 i = 0; i < MAX_PORTS && tensors[way][i]; i++)
			vneuron_tensor_free(tensors[way][i]);
}

/* A world for each model, since a failure ends it. */
static void make_only_rank(struct vneuron_model *model)
{
	struct vneuron_world *world;

	must(!vneuron_world_create(machine, 0, &(struct vneuron_rank){ .world_size = 1 }, &world));
	must(!vneuron_world_join(world));
	if (vneuron_model_set_world(model, world, 1))
		must_explain();
	vneuron_world_free(world);
}

static void load(struct vn_blob file)
{
	int stages = vneuron_count_stages(file.data, file.size, -1);
	struct vneuron_model *model;

	must(stages > 0);
	if (!machine) {
		use_private_machine();
		must(!vneuron_open(&machine) && !vneuron_claim(machine, cores, ARRAY_SIZE(cores)));
	}
	if (vneuron_model_load_stages(machine, cores, min_t(size_t, stages, ARRAY_SIZE(cores)),
				      file.data, file.size, -1, &model)) {
		must_explain();
		return;
	}
	if (model->has_collectives)
		make_only_rank(model);
	must(!vneuron_trace_start(model));
	for (u32 bucket = 0; bucket < vneuron_model_bucket_count(model); bucket++)
		run(model, bucket);
	must(!vneuron_state_clear(model));
	vneuron_model_unload(model);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct vn_blob file = copy_of(data, size);
	struct vneff model;

	if (vneff_read(&model, &vneff_in_memory(file.data, file.size)))
		must_explain();
	vneff_free(&model);
	repair(file);
	if (vneff_read(&model, &vneff_in_memory(file.data, file.size)))
		must_explain();
	else if (is_small(&model))
		load(file);
	vneff_free(&model);
	free(file.data);
	return 0;
}
