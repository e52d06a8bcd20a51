// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "model/vneff.h"
#include "suite.h"

static const char strings[] = "net\0maker\0x\0y\0layer";
static const char constants[] = "weights";

enum {
	NAME_NET = 0,
	NAME_MAKER = 4,
	NAME_X = 10,
	NAME_Y = 12,
	NAME_LAYER = 14
};

static const struct vneff_tensor tensors[] = {
	{ NAME_X, VNEURON_DTYPE_FLOAT32, 2, 0, { 2, 3 } },
	{ NAME_Y, VNEURON_DTYPE_INT64, 0 },
};

static const struct vneuron_instruction instructions[] = {
	{ .opcode = VNEURON_OP_COPY },
	{ .opcode = VNEURON_OP_MATMUL, .src[1].layout = VNEURON_LAYOUT_PANELS },
};

/* Leaves the sealing to the caller. */
static struct vn_blob make_model(struct vneff *model)
{
	struct vn_blob file;

	model->header = (struct vneff_header){
		.constants_size = sizeof(constants),
		.scratch_size = 1,
		.input_count = 1,
		.output_count = 1,
		.instruction_count = ARRAY_SIZE(instructions),
		.strings_size = sizeof(strings),
		.name = NAME_NET,
		.producer = NAME_MAKER,
	};
	ck_assert_int_eq(vneff_allocate(model, &file), 0);
	memcpy(model->tensors, tensors, sizeof(tensors));
	memcpy(model->instructions, instructions, sizeof(instructions));
	((u32 *)model->labels)[1] = NAME_LAYER;
	memcpy(model->strings, strings, sizeof(strings));
	memcpy(model->constants, constants, sizeof(constants));
	return file;
}

static struct vn_blob sealed_model(void)
{
	struct vneff model;
	struct vn_blob file = make_model(&model);

	vneff_seal(&model, &file);
	return file;
}

/* Parses a copy with nothing after it, so that ASan sees a read past the end. */
static void expect_refusal(const void *data, size_t size, int expected, const char *words)
{
	char *copy = allocate(size + 1);
	struct vneff model;
	int err;

	memcpy(copy + 1, data, size);
	err = vneff_parse(&model, copy + 1, size);
	expect(err == expected && strstr(vn_error(), words),
	       "%zu bytes gave %d, \"%s\", not \"%s\"", size, err, vn_error(), words);
	free(copy);
}

START_TEST(round_trip_at_any_alignment)
{
	struct vn_blob file = sealed_model();
	char *copy = allocate(file.size + _i);
	struct vneff_tensor input, output;
	struct vneff model;

	memcpy(copy + _i, file.data, file.size);
	ck_assert(vneff_recognise(copy + _i, file.size));
	ck_assert_int_eq(vneff_parse(&model, copy + _i, file.size), 0);
	input = vneff_tensor(&model, 0);
	output = vneff_tensor(&model, 1);

	ck_assert_str_eq(model.strings + model.header.producer, "maker");
	ck_assert_str_eq(model.strings + output.name, "y");
	ck_assert_str_eq(model.strings + vneff_label(&model, 1), "layer");
	ck_assert_uint_eq(vneff_tensor_size(&input), 24);
	ck_assert_uint_eq(vneff_tensor_size(&output), 8);
	ck_assert_mem_eq(model.instructions, instructions, sizeof(instructions));
	ck_assert_str_eq(model.constants, constants);
	ck_assert_uint_eq(model.header.opcodes, BIT(VNEURON_OP_COPY) | BIT(VNEURON_OP_MATMUL));
	ck_assert_uint_eq(model.header.layouts,
			  BIT(VNEURON_LAYOUT_STRIDED) | BIT(VNEURON_LAYOUT_PANELS));
	ck_assert_uint_eq(vneff_device_memory(&model), 3ULL * VNEURON_MEMORY_GRANULE);
	free(copy);
	free(file.data);
}
END_TEST

START_TEST(every_other_length_is_refused)
{
	struct vn_blob file = sealed_model();
	char *longer = allocate(file.size + 1);

	for (size_t size = 0; size < file.size; size++)
		expect_refusal(file.data, size, -EBADMSG, size ? "truncated" : "empty");
	memcpy(longer, file.data, file.size);
	expect_refusal(longer, file.size + 1, -EBADMSG, "damaged");
	free(longer);
	free(file.data);
}
END_TEST

START_TEST(every_flipped_bit_is_refused)
{
	struct vn_blob file = sealed_model();
	u8 *bytes = file.data;

	for (size_t bit = 0; bit < 8 * file.size; bit++) {
		bool in_version = bit / 8 - offsetof(struct vneff_header, version) < sizeof(u32);

		bytes[bit / 8] ^= BIT(bit % 8);
		expect_refusal(bytes, file.size, in_version ? -EPROTONOSUPPORT : -EBADMSG,
			       in_version ? "reads version 1" : "vneuron compile");
		bytes[bit / 8] ^= BIT(bit % 8);
	}
	free(file.data);
}
END_TEST

/* Returns false once @which is past the last contradiction. */
static bool contradict(struct vneff *model, int which)
{
	struct vneff_header *header = &model->header;
	struct vneff_tensor *tensor = model->tensors;
	const struct {
		u32 *field;
		u32 value;
	} changes[] = {
		{ &header->input_count, UINT32_MAX },
		{ &header->output_count, 100 },
		{ &header->instruction_count, 0 },
		{ &header->strings_size, 0 },
		{ &header->strings_size, sizeof(strings) - 1 },
		{ &header->strings_size, UINT32_MAX },
		{ &header->name, sizeof(strings) },
		{ &header->producer, sizeof(strings) },
		{ (u32 *)&header->constants_size + 1, UINT32_MAX },
		{ (u32 *)&header->scratch_size + 1, UINT32_MAX },
		{ &tensor->name, sizeof(strings) },
		{ &tensor->dtype, VNEURON_DTYPE_NONE },
		{ &tensor->rank, VNEFF_MAX_RANK + 1 },
		{ &tensor->pad, 1 },
		{ model->labels, sizeof(strings) },
	};

	if (which < (int)ARRAY_SIZE(changes))
		*changes[which].field = changes[which].value;
	else /* 2^64 bytes */
		tensor->dim[0] = tensor->dim[1] = 1U << 31;
	return which <= (int)ARRAY_SIZE(changes);
}

START_TEST(a_right_checksum_does_not_excuse_wrong_tables)
{
	bool more = true;

	for (int which = 0; more; which++) {
		struct vneff model;
		struct vn_blob file = make_model(&model);

		more = contradict(&model, which);
		vneff_seal(&model, &file);
		expect_refusal(file.data, file.size, -EBADMSG, "contradict");
		free(file.data);
	}
}
END_TEST

START_TEST(an_aws_neff_is_refused_by_name)
{
	/* Packaging version, header size, archive size, and the format's major and minor. */
	u64 neff[1024 / 8 + 2] = { 2, 1024, 16, 2, 1 };

	memcpy((char *)neff + 220, "graph\x1b", sizeof("graph\x1b"));
	ck_assert(vneff_recognise(neff, sizeof(neff)));
	expect_refusal(neff, sizeof(neff), -EPROTONOSUPPORT,
		       "NEFF from AWS's Neuron compiler ('graph\\x1b', version 2.1)");

	memset((char *)neff + 220, 'x', sizeof(neff) - 220);
	expect_refusal(neff, sizeof(neff), -EPROTONOSUPPORT, "xx', version 2.1)");
}
END_TEST

START_TEST(other_files_are_not_recognised)
{
	static const char onnx[2048] = "\x08\x08\x12\x07pytorch", zeroes[2048];

	ck_assert(!vneff_recognise(onnx, sizeof(onnx)));
	ck_assert(!vneff_recognise(zeroes, sizeof(zeroes)));
	expect_refusal(onnx, sizeof(onnx), -EBADMSG, "not a .vneff");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, round_trip_at_any_alignment, 0, 2);
	tcase_add_test(tests, every_other_length_is_refused);
	tcase_add_test(tests, every_flipped_bit_is_refused);
	tcase_add_test(tests, a_right_checksum_does_not_excuse_wrong_tables);
	tcase_add_test(tests, an_aws_neff_is_refused_by_name);
	tcase_add_test(tests, other_files_are_not_recognised);
}
