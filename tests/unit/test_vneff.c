// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/programs.h"
#include "model/format.h"
#include "suite.h"

static const char weights[] = "weights";

enum { NAME_NET = 0, NAME_MAKER = 4, NAME_X = 10, NAME_Y = 12, NAME_LAYER = 14 };

/* Two buckets and a state. The second bucket's plan is a loop. */
struct tables {
	char strings[20];
	struct vneff_info info[1];
	struct vneff_tensor tensors[4];
	struct vneff_state states[1];
	struct vneff_bucket buckets[2];
	struct vneff_step steps[5];
	struct vneuron_instruction instructions[3];
	u32 labels[3];
	struct vneff_constant constants[1];
};

static const struct tables sound = {
	"net\0maker\0x\0y\0layer",
	{ { .name = NAME_NET, .producer = NAME_MAKER, .input_count = 1, .output_count = 1 } },
	{
		{ NAME_X, VNEURON_DTYPE_FLOAT32, 2, 0, { 2, 3 } },
		{ NAME_Y, VNEURON_DTYPE_INT64, 0 },
		{ NAME_X, VNEURON_DTYPE_FLOAT32, 2, 0, { 4, 3 } },
		{ NAME_Y, VNEURON_DTYPE_INT64, 0 },
	},
	{ { { NAME_NET, VNEURON_DTYPE_INT8, 1, 0, { 5 } }, NAME_LAYER } },
	{ { 1, NAME_X, 0, 1 }, { 8, NAME_Y, 1, 4 } },
	{
		{ VNEFF_STEP_RUN, 2, 0 },
		{ VNEFF_STEP_RUN, 0, 2 },
		{ VNEFF_STEP_SKIP, 2, 7 },
		{ VNEFF_STEP_RUN, 1, 2 },
		{ VNEFF_STEP_REPEAT, 3, 7 },
	},
	{
		{ .opcode = VNEURON_OP_COPY },
		{ .opcode = VNEURON_OP_MATMUL, .src[1].layout = VNEURON_LAYOUT_PANELS },
		{ .opcode = VNEURON_OP_COPY },
	},
	{ 0, NAME_LAYER },
	{ { .offset = 1, .size = sizeof(weights) - 1 } },
};

static struct vneff model_of(struct tables *tables)
{
	return (struct vneff){
		.weights_size = sizeof(weights),
		RECORDS(strings, strings_size, tables->strings),
		RECORDS(info, info_count, tables->info),
		RECORDS(tensors, tensor_count, tables->tensors),
		RECORDS(states, state_count, tables->states),
		RECORDS(buckets, bucket_count, tables->buckets),
		RECORDS(steps, step_count, tables->steps),
		RECORDS(instructions, instruction_count, tables->instructions),
		RECORDS(labels, label_count, tables->labels),
		RECORDS(constants, constant_count, tables->constants),
	};
}

static struct vn_blob sealed_model(void)
{
	struct tables tables = sound;
	struct vneff model = model_of(&tables);

	return vneff_bytes(&model, weights);
}

/* As release 0.1 wrote it, with the first bucket alone. */
static struct vn_blob sealed_format_1(void)
{
	const u32 counts[] = { 1, 1, 2, sizeof(sound.strings), NAME_NET, NAME_MAKER };
	const u64 sizes[] = { 0, 0, sizeof(weights), 1 };
	struct vn_blob file = { .size = 896 + sizeof(weights) };
	struct vneff_prefix *prefix = file.data = allocate(file.size);
	char *at = memset(prefix, 0, file.size);

	*prefix = (struct vneff_prefix){ VNEFF_MAGIC, 1, 0, file.size };
	at = mempcpy(at + sizeof(*prefix), sizes, sizeof(sizes));
	at = mempcpy(at, counts, sizeof(counts));
	at = mempcpy(at, sound.tensors, 2 * sizeof(*sound.tensors));
	at = mempcpy(at, sound.instructions, 2 * sizeof(*sound.instructions));
	at = mempcpy(at, sound.labels, 2 * sizeof(*sound.labels));
	memcpy(at, sound.strings, sizeof(sound.strings));
	memcpy((char *)prefix + file.size - sizeof(weights), weights, sizeof(weights));
	return file;
}

static struct vn_blob resealed(struct vn_blob file)
{
	struct vneff_header *header = file.data;
	u64 end = header->prefix.version == 1 ? file.size : header->weights_start;

	XXH128_canonicalFromHash((void *)header->prefix.checksum,
				 XXH3_128bits(&header->prefix + 1, end - sizeof(header->prefix)));
	return file;
}

static struct vn_blob model_of_format(int version)
{
	return version == 1 ? resealed(sealed_format_1()) : sealed_model();
}

static int read_whole(const void *data, size_t size)
{
	struct vneff model;
	int err = vneff_read(&model, &vneff_in_memory(data, size));

	if (!err)
		err = vneff_verify_weights(&model, &vneff_in_memory(data, size));
	vneff_free(&model);
	return err;
}

/* Parses a copy with nothing after it, so that ASan sees a read past the end. */
static void expect_refusal(const void *data, size_t size, int expected, const char *words)
{
	char *copy = allocate(size + 1);
	int err;

	memcpy(copy + 1, data, size);
	err = read_whole(copy + 1, size);
	expect(err == expected && strstr(vn_error(), words),
	       "%zu bytes gave %d, \"%s\", not \"%s\"", size, err, vn_error(), words);
	free(copy);
}

START_TEST(round_trip_at_any_alignment)
{
	struct vn_blob bytes = sealed_model();
	char *copy = allocate(bytes.size + _i), found[sizeof(weights)];
	struct vneff_file file = vneff_in_memory(copy + _i, bytes.size);
	struct vneff model;
	u64 sizes[5];

	memcpy(copy + _i, bytes.data, bytes.size);
	ck_assert(vneff_recognise(file.data, file.size));
	ck_assert_int_eq(vneff_read(&model, &file), 0);
	ck_assert_int_eq(vneff_read_weights(&model, &file, (void *[]){ found }, 1), 0);

	ck_assert_str_eq(found, weights);
	ck_assert_str_eq(model.strings + model.info->producer, "maker");
	ck_assert_str_eq(model.strings + vneff_ports(&model, 1)[1].name, "y");
	ck_assert_str_eq(model.strings + model.labels[1], "layer");
	ck_assert_mem_eq(model.instructions, sound.instructions, sizeof(sound.instructions));
	ck_assert_mem_eq(model.steps, sound.steps, sizeof(sound.steps));
	ck_assert_uint_eq(model.info->opcodes, BIT(VNEURON_OP_COPY) | BIT(VNEURON_OP_MATMUL));
	ck_assert_uint_eq(model.info->layouts,
			  BIT(VNEURON_LAYOUT_STRIDED) | BIT(VNEURON_LAYOUT_PANELS));
	ck_assert_uint_eq(vneff_slot_count(&model), ARRAY_SIZE(sizes));
	vneff_slot_sizes(&model, 1, sizes);
	ck_assert(!memcmp(sizes, (u64[]){ sizeof(weights), 8, 48, 8, 5 }, sizeof(sizes)));
	/* The weights, the scratch, the state and three programs. */
	ck_assert_uint_eq(vneff_device_memory(&model), 6ULL * VNEURON_MEMORY_GRANULE);
	vneff_free(&model);
	free(copy);
	free(bytes.data);
}
END_TEST

START_TEST(format_1_is_one_bucket_of_one_step)
{
	struct vn_blob bytes = model_of_format(1);
	struct vneff_file file = vneff_in_memory(bytes.data, bytes.size);
	char found[sizeof(weights)];
	struct vneff model;

	ck_assert_int_eq(vneff_read(&model, &file), 0);
	ck_assert_int_eq(vneff_read_weights(&model, &file, (void *[]){ found }, 1), 0);
	ck_assert_str_eq(found, weights);
	ck_assert_uint_eq(model.bucket_count, 1);
	ck_assert_str_eq(model.strings + model.buckets->name, "");
	ck_assert_uint_eq(model.step_count, 1);
	ck_assert_mem_eq(model.steps, sound.steps, sizeof(*sound.steps));
	ck_assert_uint_eq(vneff_device_memory(&model), 3ULL * VNEURON_MEMORY_GRANULE);
	vneff_free(&model);

	/* Each of its header's sizes, counts and names in turn. */
	for (size_t at = 60; at < 96; at += at < 68 ? 8 : 4) {
		u32 *field = (u32 *)((char *)bytes.data + at), right = *field;

		*field = UINT32_MAX;
		expect_refusal(resealed(bytes).data, bytes.size, -EBADMSG, "contradict");
		*field = right;
	}
	free(bytes.data);
}
END_TEST

START_TEST(blocks_of_weights_cannot_change_places)
{
	const size_t size = 2 * VNEFF_BLOCK_SIZE + 1;
	char *large = memset(allocate(size), 0, size), *start;
	struct tables tables = sound;
	struct vneff model = model_of(&tables);
	struct vn_blob file;

	model.weights_size = size;
	large[0] = 1;
	file = vneff_bytes(&model, large);
	ck_assert_int_eq(read_whole(file.data, file.size), 0);
	start = (char *)file.data + ((struct vneff_header *)file.data)->weights_start;
	start[0] = 0;
	start[VNEFF_BLOCK_SIZE] = 1;
	expect_refusal(file.data, file.size, -EBADMSG, "checksum");
	free(file.data);
	free(large);
}
END_TEST

START_TEST(any_number_of_threads_reads_and_checks_all_of_the_weights)
{
	const size_t size = 131 * VNEFF_BLOCK_SIZE + 12;
	float *large = allocate(size), *found = allocate(size);
	struct tables tables = sound;
	struct vneff written = model_of(&tables), model;
	struct vneff_file file;
	int fd;

	fill_noise(large, size / sizeof(float));
	written.weights_size = size;
	fd = vneff_descriptor(&written, large);
	ck_assert_int_eq(vneff_in_file(&file, fd), 0);
	ck_assert_int_eq(vneff_read(&model, &file), 0);
	ck_assert_int_eq(vneff_read_weights(&model, &file, (void *[]){ found }, _i), 0);
	ck_assert(!memcmp((char *)found, (char *)large, size));

	ck_assert_int_eq(pwrite(fd, "????", 4, file.size - 20), 4);
	ck_assert_int_eq(vneff_read_weights(&model, &file, (void *[]){ found }, _i), -EBADMSG);
	ck_assert_int_eq(ftruncate(fd, file.size - VNEFF_BLOCK_SIZE), 0);
	ck_assert_int_eq(vneff_read_weights(&model, &file, (void *[]){ found }, _i), -EBADMSG);
	ck_assert(strstr(vn_error(), "shrank"));
	vneff_free(&model);
	close(fd);
	free(found);
	free(large);
}
END_TEST

START_TEST(every_other_length_is_refused)
{
	struct vn_blob file = model_of_format(_i);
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
	struct vn_blob file = model_of_format(_i);
	u8 *bytes = file.data;

	for (size_t bit = 0; bit < 8 * file.size; bit++) {
		bool in_version = bit / 8 - offsetof(struct vneff_prefix, version) < sizeof(u32);

		bytes[bit / 8] ^= BIT(bit % 8);
		expect_refusal(bytes, file.size, in_version ? -EPROTONOSUPPORT : -EBADMSG,
			       in_version ? "reads versions 1 to 2" : "vneuron compile");
		bytes[bit / 8] ^= BIT(bit % 8);
	}
	free(file.data);
}
END_TEST

/* Returns false once @which is past the last contradiction. */
static bool contradict(struct vneff *model, int which)
{
	struct vneff_tensor *tensor = model->tensors;
	struct vneff_bucket *buckets = model->buckets;
	struct vneff_step *steps = model->steps;
	struct vneff_info *info = model->info;
	const u32 no_name = model->strings_size;
	const struct {
		void *field;
		u32 value;
	} changes[] = {
		{ &model->info_count, 0 },
		{ &model->strings_size, 0 },
		{ &model->strings_size, no_name - 1 },
		{ &model->tensor_count, 3 },
		{ &model->bucket_count, 0 },
		{ &model->bucket_count, 1 },
		{ &model->step_count, 4 },
		{ &model->instruction_count, 2 },
		{ &model->label_count, 2 },
		{ &info->input_count, UINT32_MAX },
		{ &info->output_count, 100 },
		{ &info->name, no_name },
		{ &info->producer, no_name },
		{ &info->lender_size, 1 },
		{ &tensor->name, no_name },
		{ &tensor->dtype, VNEURON_DTYPE_NONE },
		{ &tensor->rank, VNEFF_MAX_RANK + 1 },
		{ &tensor->pad, 1 },
		{ &tensor[2].name, NAME_Y },
		{ &tensor[2].dtype, VNEURON_DTYPE_INT32 },
		{ &model->states->tensor.rank, VNEFF_MAX_RANK + 1 },
		{ &model->states->output, no_name },
		{ &model->states->pad, 1 },
		{ (u32 *)&buckets->scratch_size + 1, UINT32_MAX },
		{ &buckets->name, no_name },
		{ &buckets->pad, 1 },
		{ &buckets[1].first_step, 0 },
		{ &buckets[1].step_count, 0 },
		{ &buckets[1].step_count, UINT32_MAX },
		{ &buckets[1].scratch_size, 7 },
		{ &steps[0].count, 3 },
		{ &steps[0].collective.result, 1 },
		{ &steps[1].kind, VNEFF_STEP_SKIP },
		{ &steps[2].count, 3 },
		{ &steps[2].count, UINT32_MAX },
		{ (u32 *)&steps[2].where + 1, 1 },
		{ &steps[3].where, 0 },
		{ &steps[3].count, UINT32_MAX },
		{ &steps[4].count, 4 },
		{ &steps[4].count, 2 },
		{ &steps[4].count, 0 },
		{ &steps[4].where, 8 },
		{ model->labels, no_name },
		{ &model->constants->offset, 2 },
		{ (u32 *)&model->constants->offset + 1, UINT32_MAX },
	};

	if (which < (int)ARRAY_SIZE(changes))
		memcpy(changes[which].field, &changes[which].value, sizeof(u32));
	else /* 2^64 bytes */
		tensor->dim[0] = tensor->dim[1] = 1U << 31;
	return which <= (int)ARRAY_SIZE(changes);
}

START_TEST(a_right_checksum_does_not_excuse_wrong_tables)
{
	bool more = true;

	for (int which = 0; more; which++) {
		struct tables tables = sound;
		struct vneff model = model_of(&tables);
		struct vn_blob file;

		more = contradict(&model, which);
		file = vneff_bytes(&model, weights);
		expect(read_whole(file.data, file.size) == -EBADMSG, "change %d passes", which);
		expect_refusal(file.data, file.size, -EBADMSG, "contradict");
		free(file.data);
	}
}
END_TEST

START_TEST(collectives_and_stages_stay_within_their_memory)
{
	const u8 f = VNEURON_DTYPE_FLOAT32;
	const struct {
		bool is_sound;
		struct vneff_step step;
	} cases[] = {
		{ true, { VNEFF_STEP_ALL_REDUCE, 2, 0, .collective = { 0, .dtype = f } } },
		{ false, { VNEFF_STEP_ALL_REDUCE, 2, 1, .collective = { 0, .dtype = f } } },
		{ false,
		  { VNEFF_STEP_ALL_REDUCE, 2, 0, .collective = { UINT64_MAX, .dtype = f } } },
		{ false, { VNEFF_STEP_ALL_REDUCE, 2, 0, .collective = { 0, 20, .dtype = f } } },
		{ false, { VNEFF_STEP_ALL_REDUCE, 2, 0, .collective = { 0, .dtype = 65 } } },
		{ true, { VNEFF_STEP_ALL_GATHER, 1, 4, .collective = { 0, 0, 2, f } } },
		{ false, { VNEFF_STEP_ALL_GATHER, 1, 0, .collective = { 4, 0, 2, f } } },
		{ false, { VNEFF_STEP_ALL_GATHER, 1, 0, .collective = { 0, 0, 0, f } } },
		{ true, { VNEFF_STEP_REDUCE_SCATTER, 1, 0, .collective = { 4, 0, 2, f } } },
		{ false, { VNEFF_STEP_REDUCE_SCATTER, 1, 4, .collective = { 0, 0, 2, f } } },
		{ false, { VNEFF_STEP_ALL_TO_ALL, 1, 0, .collective = { 0, 0, 3, f } } },
		{ true, { VNEFF_STEP_PASS, 0, 2, .pass = { 6, 0 } } },
		{ false, { VNEFF_STEP_PASS, 0, 2, .pass = { 7, 0 } } },
		{ false, { VNEFF_STEP_PASS, 0, 0, .pass = { 0, 1 } } },
		{ false, { VNEFF_STEP_PASS, 0, 0, .pass = { 0, VNEFF_BLOCK_SIZE } } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct tables tables = sound;
		struct vneff model = model_of(&tables);
		struct vn_blob file;

		tables.buckets[0] = (struct vneff_bucket){ 8, NAME_X, 0, 3 };
		tables.steps[1] = cases[i].step;
		tables.steps[2] = sound.steps[3];
		model.bucket_count = 1;
		model.tensor_count = 2;
		model.state_count = 0;
		model.step_count = 3;
		file = vneff_bytes(&model, weights);
		expect(read_whole(file.data, file.size) == (cases[i].is_sound ? 0 : -EBADMSG),
		       "case %zu", i);
		free(file.data);
	}
}
END_TEST

static struct vneff_section *section_of(struct vn_blob file, u32 kind)
{
	return (struct vneff_section *)((struct vneff_header *)file.data + 1) + kind;
}

START_TEST(sections_must_lie_apart_and_be_whole)
{
	struct vn_blob file = sealed_model();
	struct vneff_section *steps = section_of(file, VNEFF_STEPS), right = *steps;
	const struct vneff_section wrong[] = {
		{ VNEFF_BUCKETS, 0, right.offset, 0 },
		{ VNEFF_STEPS, 0, right.offset - 8, right.size },
		{ VNEFF_STEPS, 0, right.offset, right.size - 1 },
		{ VNEFF_STEPS, 0, right.offset, -right.offset },
		{ VNEFF_STEPS, 0, UINT64_MAX, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		*steps = wrong[i];
		expect_refusal(resealed(file).data, file.size, -EBADMSG, "contradict");
	}
	free(file.data);
}
END_TEST

START_TEST(a_later_addition_is_passed_over_or_asks_for_an_upgrade)
{
	struct vn_blob file = sealed_model();
	struct vneff_section *last = section_of(file, VNEFF_CONSTANTS);
	struct vneff_step *steps =
		(void *)((char *)file.data + section_of(file, VNEFF_STEPS)->offset);

	last->kind = 1000;
	ck_assert_int_eq(read_whole(resealed(file).data, file.size), 0);
	steps[3].kind = VNEFF_STEP_KINDS;
	expect_refusal(resealed(file).data, file.size, -EPROTONOSUPPORT, "a step of kind 8");
	last->flags = 0;
	expect_refusal(resealed(file).data, file.size, -EPROTONOSUPPORT, "a section of kind 1000");
	free(file.data);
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
	tcase_add_test(tests, format_1_is_one_bucket_of_one_step);
	tcase_add_test(tests, blocks_of_weights_cannot_change_places);
	tcase_add_loop_test(tests, any_number_of_threads_reads_and_checks_all_of_the_weights, 1, 6);
	tcase_add_loop_test(tests, every_other_length_is_refused, 1, VNEFF_VERSION + 1);
	tcase_add_loop_test(tests, every_flipped_bit_is_refused, 1, VNEFF_VERSION + 1);
	tcase_add_test(tests, collectives_and_stages_stay_within_their_memory);
	tcase_add_test(tests, a_right_checksum_does_not_excuse_wrong_tables);
	tcase_add_test(tests, sections_must_lie_apart_and_be_whole);
	tcase_add_test(tests, a_later_addition_is_passed_over_or_asks_for_an_upgrade);
	tcase_add_test(tests, an_aws_neff_is_refused_by_name);
	tcase_add_test(tests, other_files_are_not_recognised);
}
