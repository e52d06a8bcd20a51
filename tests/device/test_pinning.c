// SPDX-License-Identifier: MIT
/* Buffers made of the client's own hugepages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "module.h"
#include "runtime.h"

#define HUGE ((size_t)VNEURON_HUGEPAGE_SIZE)
#define PINNED (VNEURON_BUFFER_HUGEPAGES | VNEURON_BUFFER_DMA_MAPPED)

static void *map_hugepages(size_t count, int sharing)
{
	void *data = mmap(NULL, count * HUGE, PROT_READ | PROT_WRITE,
			  sharing | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	ck_assert_msg(data != MAP_FAILED, "this suite needs a pool of hugepages");
	return data;
}

/* Returns the handle, or a negative errno. */
static int pin(void *data, size_t count)
{
	struct drm_vneuron_buffer_pin args = { .address = (uintptr_t)data, .size = count * HUGE };
	int err = vn_command(node, BUFFER_PIN, &args);

	return err ? err : (int)args.handle;
}

static void limit_locked_memory(rlim_t size)
{
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ size, size }));
}

START_TEST(the_device_computes_in_pinned_pages)
{
	char *data = map_hugepages(2, _i ? MAP_SHARED : MAP_PRIVATE);
	u64 across_the_seam = HUGE - BYTES / 2;
	struct drm_vneuron_buffer_info info;
	int handle = pin(data, 2);
	struct queue queue;

	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_BUFFERS, &info, sizeof(info), 1), 1);
	ck_assert_int_eq(info.handle, handle);
	ck_assert_uint_eq(info.flags, PINNED);
	ck_assert(info.dma_segments == 1 || info.dma_segments == 2);
	ck_assert_uint_eq(own_record().memory[0][VNEURON_USE_PINNED], 2 * HUGE);
	ck_assert_uint_eq(device_info().backing_used, 0);

	queue = create_queue(0);
	fill_ramp((float *)data, LENGTH, 9);
	prepare(&queue, load_program(0, doubling_program()));
	*binding_of(&queue, SLOT_INPUT) = (struct drm_vneuron_binding){ handle };
	*binding_of(&queue, SLOT_OUTPUT) = (struct drm_vneuron_binding){ handle, 0,
									 across_the_seam };
	post(&queue);
	assert_ok(reap(&queue).status);
	ck_assert(is_doubled_ramp((float *)(data + across_the_seam), 9));
}
END_TEST

START_TEST(a_pin_holds_its_page_until_the_last_job_ends)
{
	struct queue queue = create_queue(0);
	u64 before = free_hugepages();
	void *data = map_hugepages(1, MAP_SHARED);

	queue.output.handle = pin(data, 1);
	start(&queue, load_program(0, endless_program()));
	assert_ok(munmap(data, HUGE));
	assert_ok(vn_node_destroy(node, queue.output.handle));
	ck_assert_int_eq(free_hugepages(), before - 1);
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(0)));
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_RESET);
	await(free_hugepages() == before);
}
END_TEST

START_TEST(only_whole_writable_hugepages_are_pinned)
{
	char *ordinary = aligned_alloc(HUGE, HUGE), *huge = map_hugepages(2, MAP_SHARED);

	ck_assert_int_eq(pin(ordinary, 1), -EINVAL);
	ck_assert_int_eq(pin(huge + 4096, 1), -EINVAL);
	ck_assert_int_eq(pin(NULL, 1), -EFAULT);
	assert_ok(mprotect(huge + HUGE, HUGE, PROT_READ));
	ck_assert_int_eq(pin(huge + HUGE, 1), -EFAULT);
	ck_assert_int_eq(pin(huge, 2), -EFAULT);
	ck_assert_int_lt(pin((void *)-HUGE, 2), 0);
	ck_assert_uint_eq(own_record().memory[0][VNEURON_USE_PINNED], 0);
	free(ordinary);
}
END_TEST

START_TEST(pins_count_against_the_locked_memory_limit_of_all_but_root)
{
	char *data = map_hugepages(2, MAP_SHARED);
	int handle;

	limit_locked_memory(HUGE);
	assert_ok(vn_node_destroy(node, pin(data, 2)));
	become_nobody();
	ck_assert_int_eq(pin(data, 2), -EDQUOT);
	/* A pin that fails must give its charge back. */
	ck_assert_int_eq(pin(NULL, 1), -EFAULT);
	handle = pin(data, 1);
	ck_assert_int_eq(pin(data + HUGE, 1), -EDQUOT);
	assert_ok(vn_node_destroy(node, handle));
	ck_assert_int_gt(pin(data + HUGE, 1), 0);
}
END_TEST

static void open_with_hugepages(const char *setting)
{
	setenv("VNEURON_HUGEPAGES", setting, 1);
	open_machine();
	assert_done(claim_core(2));
}

static u32 flags_of_a_host_tensor(void)
{
	struct loaded loaded = load(2, doubling_program());
	struct drm_vneuron_buffer_info info;

	ck_assert(doubles(&loaded, 1));
	ck_assert_int_eq(vneuron_query(machine, 0, VNEURON_QUERY_BUFFERS, &info, sizeof(info), 1),
			 1);
	ck_assert_uint_eq(info.handle, vneuron_tensor_buffer(loaded.x));
	unload(&loaded);
	close_machine();
	return info.flags;
}

START_TEST(the_runtime_uses_hugepages_where_it_may)
{
	open_with_hugepages("auto");
	ck_assert_uint_eq(flags_of_a_host_tensor(), PINNED);
	open_with_hugepages("off");
	ck_assert_uint_eq(flags_of_a_host_tensor(), 0);

	open_with_hugepages("auto");
	limit_locked_memory(0);
	become_nobody();
	ck_assert_uint_eq(flags_of_a_host_tensor(), 0);
}
END_TEST

START_TEST(required_hugepages_say_what_is_short)
{
	size_t too_much = (free_hugepages() + 1) * HUGE;
	struct vneuron_tensor *tensor;

	open_with_hugepages("require");
	assert_fails(vneuron_tensor_alloc(machine, 2, VNEURON_ON_HOST, too_much, &tensor), -ENOMEM,
		     "sysctl vm.nr_hugepages=");
	limit_locked_memory(0);
	become_nobody();
	assert_fails(vneuron_tensor_alloc(machine, 2, VNEURON_ON_HOST, 1, &tensor), -EDQUOT,
		     "ulimit -l");
	close_machine();
}
END_TEST

TCase *pinning_case(void)
{
	TCase *tests = uapi_case("pinning");

	tcase_add_loop_test(tests, the_device_computes_in_pinned_pages, 0, 2);
	tcase_add_test(tests, a_pin_holds_its_page_until_the_last_job_ends);
	tcase_add_test(tests, only_whole_writable_hugepages_are_pinned);
	tcase_add_test(tests, pins_count_against_the_locked_memory_limit_of_all_but_root);
	tcase_add_test(tests, the_runtime_uses_hugepages_where_it_may);
	tcase_add_test(tests, required_hugepages_say_what_is_short);
	return tests;
}
