// SPDX-License-Identifier: MIT
/* Right answers from libvneuron, however the work is handed to it. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime.h"

START_TEST(a_model_describes_its_ports)
{
	struct loaded loaded = load(0, doubling_program());
	const struct vneuron_port *output = vneuron_model_port(loaded.model, VNEURON_OUTPUT, 0);

	ck_assert_uint_eq(vneuron_model_port_count(loaded.model, VNEURON_INPUT), 1);
	ck_assert_str_eq(vneuron_model_port(loaded.model, VNEURON_INPUT, 0)->name, "x");
	ck_assert_ptr_null(vneuron_model_port(loaded.model, VNEURON_INPUT, 1));
	ck_assert_str_eq(output->name, "y");
	ck_assert_uint_eq(output->size, BYTES);
	ck_assert_uint_eq(output->shape[0], LENGTH);
	unload(&loaded);
}
END_TEST

START_TEST(tensors_work_wherever_they_lie)
{
	const unsigned int cores[] = { 0, 1, CORES };
	struct loaded loaded;

	assert_done(vneuron_claim(machine, cores + 1, 2));
	assert_done(try_load(0, doubling_program(), &loaded.model));
	for (unsigned int i = 0; i < 2 * ARRAY_SIZE(cores); i++) {
		loaded.x = new_tensor(cores[i / 2], i % 2, BYTES);
		loaded.y = new_tensor(cores[i / 2], i % 2, BYTES);
		ck_assert(doubles(&loaded, i));
		vneuron_tensor_free(loaded.x);
		vneuron_tensor_free(loaded.y);
	}
	vneuron_model_unload(loaded.model);
}
END_TEST

START_TEST(one_tensor_can_be_input_and_output)
{
	struct loaded loaded = load(0, lookup_program());
	s32 *values = vneuron_tensor_data(loaded.x);

	for (int i = 0; i < LENGTH; i++)
		values[i] = LENGTH - 1 - i;
	assert_done(vneuron_run(loaded.model, &loaded.x, &loaded.x, NULL));
	for (int i = 0; i < LENGTH; i++)
		ck_assert_int_eq(values[i], i);
	unload(&loaded);
}
END_TEST

static void *infer_repeatedly(void *model)
{
	static unsigned int threads;
	unsigned int id = __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED);
	bool right = true;

	for (unsigned int i = 0; i < 50 && right; i++) {
		struct loaded own = { model };

		right = !vneuron_tensor_alloc(machine, 0, VNEURON_ON_HOST, BYTES, &own.x) &&
			!vneuron_tensor_alloc(machine, 0, i % 2, BYTES, &own.y) &&
			doubles(&own, id * 1000 + i);
		vneuron_tensor_free(own.x);
		vneuron_tensor_free(own.y);
	}
	return right ? model : NULL;
}

START_TEST(many_threads_share_a_model)
{
	struct vneuron_model *model;
	pthread_t threads[8];
	void *result;

	assert_done(try_load(0, doubling_program(), &model));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_ok(pthread_create(&threads[i], NULL, infer_repeatedly, model));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		assert_ok(pthread_join(threads[i], &result));
		ck_assert_ptr_nonnull(result);
	}
	vneuron_model_unload(model);
}
END_TEST

START_TEST(hundreds_of_jobs_are_under_way_at_once)
{
	struct vneuron_job *jobs[512];
	struct loaded each[ARRAY_SIZE(jobs)];
	struct vneuron_model *model;

	assert_done(try_load(0, doubling_program(), &model));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		each[i] = (struct loaded){ model, new_tensor(0, VNEURON_ON_HOST, BYTES),
					   new_tensor(0, VNEURON_ON_HOST, BYTES) };
		fill_ramp(vneuron_tensor_data(each[i].x), LENGTH, i);
		jobs[i] = submit(&each[i]);
	}
	for (size_t i = ARRAY_SIZE(jobs); i--;) {
		assert_done(vneuron_wait(jobs[i], VNEURON_FOREVER, NULL));
		ck_assert(is_doubled_ramp(vneuron_tensor_data(each[i].y), i));
		vneuron_tensor_free(each[i].x);
		vneuron_tensor_free(each[i].y);
	}
	vneuron_model_unload(model);
}
END_TEST

static struct vn_blob dense_output(void)
{
	struct loaded loaded = load(0, dense_program());
	struct vn_blob output = { .size = vneuron_tensor_size(loaded.y) };

	fill_noise(vneuron_tensor_data(loaded.x), vneuron_tensor_size(loaded.x) / sizeof(float));
	assert_done(run(&loaded));
	output.data = memcpy(malloc(output.size), vneuron_tensor_data(loaded.y), output.size);
	unload(&loaded);
	return output;
}

/* On the kernel backend, this compares the two backends as well. */
START_TEST(any_number_of_threads_gives_the_same_bytes)
{
	static const char *const counts[] = { "1", "2", "5" };
	struct vn_blob expected = dense_output();
	const float *probabilities = expected.data;

	for (size_t i = 0; i < expected.size / sizeof(float); i++)
		if (!(probabilities[i] > 0 && probabilities[i] <= 1))
			ck_abort_msg("element %zu is %g", i, probabilities[i]);

	setenv("VNEURON_BACKEND", "embedded", 1);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct drm_vneuron_device_info info;
		struct vn_blob output;

		close_machine();
		setenv("VNEURON_THREADS", counts[i], 1);
		open_machine();
		vneuron_query(machine, 0, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1);
		ck_assert_uint_eq(info.threads, strtoul(counts[i], NULL, 10));
		assert_done(claim_core(0));
		output = dense_output();
		ck_assert(!memcmp(output.data, expected.data, expected.size));
		free(output.data);
	}
	free(expected.data);
}
END_TEST

TCase *inference_case(void)
{
	TCase *tests = runtime_case("inference");

	tcase_add_test(tests, a_model_describes_its_ports);
	tcase_add_test(tests, tensors_work_wherever_they_lie);
	tcase_add_test(tests, one_tensor_can_be_input_and_output);
	tcase_add_test(tests, many_threads_share_a_model);
	tcase_add_test(tests, hundreds_of_jobs_are_under_way_at_once);
	tcase_add_test(tests, any_number_of_threads_gives_the_same_bytes);
	return tests;
}
