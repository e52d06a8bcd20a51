// SPDX-License-Identifier: MIT
/* A process is stopped, as by Ctrl-Z, at the worst moment. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "chip/client.h"
#include "faults.h"
#include "libvneuron/embedded/embedded.h"
#include "libvneuron/embedded/folder.h"
#include "libvneuron/embedded/locks.h"
#include "libvneuron/machine.h"

static void stay_inside_the_lock(void)
{
	open_machine();
	assert_done(claim_core(2));
	assert_ok(vn_ledger_lock(machine->nodes[0].client->account.device));
}

static void read_everything(void)
{
	open_machine();
	ck_assert_uint_eq(read_device(0).claimed_cores, BIT(0) | BIT(1) | BIT(2));
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_CLIENTS), 3);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_COUNTERS), CORES);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_FAULTS), 1);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_TENANCIES), CORES);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_MODELS), 2);
	close_machine();
}

START_TEST(readers_and_work_under_way_pass_a_stopped_holder_of_the_lock)
{
	struct vneuron_tensor *tensor = new_tensor(0, VNEURON_ON_DEVICE, 1);
	pid_t stopped;

	inject(HANG, .cores = BIT(3));
	stopped = start_child(stay_inside_the_lock);
	run_in_child(read_everything);
	ck_assert(doubles(&victim, 1));
	vneuron_tensor_free(tensor);
	vneuron_tensor_free(new_tensor(0, VNEURON_ON_HOST, 8 << 20));
	assert_done(claim_core(CORES));
	assert_done(vneuron_release(machine, CORES));
	kill_child(stopped);
}
END_TEST

START_TEST(writers_give_up_and_name_it)
{
	u32 rule = inject(DMA_ABORT);
	pid_t stopped = start_child(stay_inside_the_lock);
	struct vneuron_tensor *tensor;
	struct vneuron_model *model;

	assert_fails(claim_core(3), -ENOLCK, pid_text(stopped));
	assert_error_says("kill -CONT");
	assert_fails(vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, 1, &tensor), -ENOLCK,
		     pid_text(stopped));
	assert_fails(try_load(0, doubling_program(), &model), -ENOLCK, pid_text(stopped));
	assert_fails(vneuron_reset_core(machine, 0), -ENOLCK, pid_text(stopped));
	assert_fails(clear_rule(rule), -ENOLCK, pid_text(stopped));
	/* The fault has to wait, and the execution does not. */
	ck_assert(doubles(&victim, 1));

	kill_child(stopped);
	ck_assert_int_eq(run(&victim), -ECOMM);
	assert_done(claim_core(2));
}
END_TEST

static bool stops_rivalling;

/* As if others took a new ledger's lock first, again and again, and let it go at once. */
static void *rival(void *lock)
{
	for (u64 turn = 0; !READ_ONCE(stops_rivalling); turn++)
		WRITE_ONCE(*(u64 *)lock, turn % 2 << 32);
	return NULL;
}

START_TEST(a_lost_race_for_the_lock_is_not_taken_for_a_stop)
{
	struct vn_device *device = machine->nodes[1].client->account.device;
	u64 end = ktime_get_ns() + 300 * NSEC_PER_MSEC;
	pthread_t thread;
	int err = 0;

	assert_ok(pthread_create(&thread, NULL, rival, &to_embedded(device)->shared->lock));
	while (ktime_get_ns() < end && !(err = vn_ledger_lock(device)))
		vn_ledger_unlock(device);
	assert_ok(err);
	WRITE_ONCE(stops_rivalling, true);
	assert_ok(pthread_join(thread, NULL));
}
END_TEST

static void stay_while_opening(short type)
{
	static struct vn_folder folder;

	assert_ok(vn_folder_open(&folder, getenv("VNEURON_STATE_DIR")));
	vn_byte_tag(folder.fd, VN_BYTE_SETUP_TAG, F_RDLCK);
	assert_ok(vn_byte_lock(folder.fd, VN_BYTE_SETUP, type));
}

static void stay_while_reading_the_header(void)
{
	stay_while_opening(F_RDLCK);
}

static void stay_while_writing_the_header(void)
{
	stay_while_opening(F_WRLCK);
}

static pid_t blocker;

static void fail_to_open(void)
{
	assert_fails(vneuron_open(&machine), -ENOLCK, pid_text(blocker));
}

START_TEST(only_a_process_stopped_while_it_makes_the_file_keeps_others_out)
{
	blocker = start_child(stay_while_reading_the_header);
	run_in_child(open_machine);
	kill_child(blocker);
	blocker = start_child(stay_while_writing_the_header);
	run_in_child(fail_to_open);
	kill_child(blocker);
}
END_TEST

#define TIMEOUT_MS 500

static bool has_begun(unsigned int core)
{
	struct drm_vneuron_tenancy all[CORES];

	ck_assert_int_eq(vneuron_query(machine, 0, VNEURON_QUERY_TENANCIES, all, sizeof(*all),
				       CORES),
			 CORES);
	return all[core].running_since_ns || all[core].busy_ns;
}

/* The job still has its limit, and its running time ends there, far short of the stop's length. */
static void sleep_through_the_timeout(void)
{
	struct drm_vneuron_completion completion;
	struct vneuron_job *job;

	open_machine();
	assert_done(claim_core(2));
	victim = load(2, endless_program());
	vneuron_model_set_timeout(victim.model, TIMEOUT_MS);
	job = submit(&victim);
	await(has_begun(2));
	raise(SIGSTOP);
	ck_assert_int_eq(vneuron_wait(job, VNEURON_FOREVER, &completion), -ETIMEDOUT);
	ck_assert_uint_lt(completion.device_ns, 2 * TIMEOUT_MS * NSEC_PER_MSEC);
}

START_TEST(time_spent_stopped_is_not_running_time)
{
	pid_t child;
	int status;

	if (_i)
		inject(HANG, .cores = BIT(2));
	child = fork_child();
	if (!child) {
		sleep_through_the_timeout();
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
	usleep(2 * TIMEOUT_MS * 1000);
	assert_ok(kill(child, SIGCONT));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	assert_ok(status);
}
END_TEST

TCase *stops_case(void)
{
	TCase *tests = faults_case("stops");

	tcase_add_test(tests, readers_and_work_under_way_pass_a_stopped_holder_of_the_lock);
	tcase_add_test(tests, writers_give_up_and_name_it);
	tcase_add_test(tests, a_lost_race_for_the_lock_is_not_taken_for_a_stop);
	tcase_add_test(tests, only_a_process_stopped_while_it_makes_the_file_keeps_others_out);
	tcase_add_loop_test(tests, time_spent_stopped_is_not_running_time, 0, 2);
	return tests;
}
