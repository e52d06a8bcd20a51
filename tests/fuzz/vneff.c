// SPDX-License-Identifier: MIT
/* A .vneff is parsed as it is. Then, with its sizes and checksum put right, it is loaded and run. */
#include "model/vneff.h"

#include <xxhash.h>

#include "fuzz.h"
#include "libvneuron/vneuron.h"

/* Memory is backed as it is allocated, and more of it would only be slower. */
#define MAX_BYTES (256 << 10)
#define MAX_PORTS 8

static struct vneuron *machine;

/* The constants take whatever the other sections leave. */
static void fit_constants(struct vneff_header *header, size_t size)
{
	struct vneff bare = { .header = *header };
	struct vn_blob file;

	if ((u64)header->input_count + header->output_count + header->instruction_count +
		    header->strings_size >
	    size)
		return;
	bare.header.constants_size = 0;
	must(!vneff_allocate(&bare, &file));
	if (file.size <= size)
		header->constants_size = size - file.size;
	free(file.data);
}

static void repair(struct vn_blob file)
{
	const size_t start = offsetof(struct vneff_header, opcodes);
	struct vneff_header *header = file.data;

	if (file.size < sizeof(*header))
		return;
	header->file_size = file.size;
	fit_constants(header, file.size);
	XXH128_canonicalFromHash((XXH128_canonical_t *)header->checksum,
				 XXH3_128bits((char *)file.data + start, file.size - start));
}

static bool is_small(const struct vneff *model)
{
	for (u32 i = 0; i < vneff_tensor_count(model); i++) {
		struct vneff_tensor tensor = vneff_tensor(model, i);

		if (vneff_tensor_size(&tensor) > MAX_BYTES)
			return false;
	}
	return vneff_tensor_count(model) <= MAX_PORTS && vneff_device_memory(model) <= MAX_BYTES;
}

static void run(struct vneuron_model *model)
{
	struct vneuron_tensor *tensors[2][MAX_PORTS] = {};
	const struct vneuron_port *port;
	int err = 0;

	for (int way = VNEURON_INPUT; way <= VNEURON_OUTPUT; way++)
		for (u32 i = 0; !err && (port = vneuron_model_port(model, way, i)); i++)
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

static void load(struct vn_blob file)
{
	struct vneuron_model *model;

	if (!machine) {
		use_private_machine();
		must(!vneuron_open(&machine) && !vneuron_claim(machine, &(unsigned int){ 0 }, 1));
	}
	if (vneuron_model_load(machine, 0, file.data, file.size, &model)) {
		must_explain();
		return;
	}
	run(model);
	vneuron_model_unload(model);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct vn_blob file = copy_of(data, size);
	struct vneff model;

	if (vneff_parse(&model, file.data, file.size))
		must_explain();
	repair(file);
	if (vneff_parse(&model, file.data, file.size))
		must_explain();
	else if (is_small(&model))
		load(file);
	free(file.data);
	return 0;
}
