// SPDX-License-Identifier: MIT
/* Starting the ranks: on other nodes by Slurm or MPI, which run this command there, and here by fork(). */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/address.h"
#include "tools/nccom-test/nccom.h"

#define ROOT "NEURON_RT_ROOT_COMM_ID"
/* Above those that Linux hands out by itself, and below those of nrt_async_sendrecv_accept(). */
#define FIRST_PORT 61000
#define PORTS 200
/* For the other ranks to say what they know, once one has failed. */
#define GRACE_SECONDS 3

struct root {
	char s[HOST_NAME_MAX + 16];
};

static u64 number_in(const char *variable)
{
	const char *text = getenv(variable);
	u64 number;

	return text && vn_parse_number(text, UINT32_MAX, &number) ? number : NO_NODE;
}

/* Of a list such as "a,b" or "trn[01-16],x". */
static struct root on_first_host(const char *list, u64 job)
{
	struct root root;
	int length = 0;

	for (; list && *list && *list != ',' && length < HOST_NAME_MAX; list++) {
		if (*list != '[') {
			root.s[length++] = *list;
			continue;
		}
		while (*++list >= '0' && *list <= '9' && length < HOST_NAME_MAX)
			root.s[length++] = *list;
		list = strchr(list, ']');
		if (!list)
			break;
	}
	sprintf(root.s + length, ":%llu", FIRST_PORT + job % PORTS);
	return root;
}

static int find_free_port(struct root *root)
{
	struct address address;
	int fd = address_parse_tcp(&address, "0") ?: address_listen(&address);

	if (fd < 0)
		return fd;
	close(fd);
	snprintf(root->s, sizeof(root->s), "%.63s", address_text(&address).s);
	return 0;
}

static int hand_over(const char *const *launcher, char **argv)
{
	char self[PATH_MAX + sizeof("/nccom-test")];
	const char **words;
	size_t count = 0, own = 0;
	int err = own_folder(self);

	if (err)
		return err;
	memcpy(self + strlen(self), "/nccom-test", sizeof("/nccom-test"));
	while (launcher[count])
		count++;
	while (argv[own])
		own++;
	words = calloc(count + own + 1, sizeof(*words));
	if (!words)
		return vn_out_of_memory();
	memcpy(words, launcher, count * sizeof(*words));
	memcpy(words + count, argv, own * sizeof(*words));
	words[count] = self;
	execvp(words[0], (char **)words);
	free(words);
	return vn_fail(vn_errno(),
		       "cannot run %s: %m; install it, or start each node with --node-rank",
		       launcher[0]);
}

/* It returns only on a node whose ranks it is to start. */
static int find_node(struct test *test, char **argv, struct root *root)
{
	char nodes[24];

	sprintf(nodes, "%llu", test->nodes);
	if (test->node != NO_NODE)
		return test->nodes == 1 || getenv(ROOT) ?
			       0 :
			       usage_error("--node-rank needs " ROOT ", as HOST:PORT of node 0");
	if (test->under_slurm) {
		if (number_in("SLURM_STEP_NUM_TASKS") != test->nodes ||
		    number_in("SLURM_STEP_NUM_NODES") != test->nodes)
			return hand_over((const char *[]){ "srun", "--nodes", nodes, "--ntasks",
							   nodes, "--ntasks-per-node=1",
							   "--kill-on-bad-exit", NULL },
					 argv);
		test->node = number_in("SLURM_PROCID");
		*root = on_first_host(getenv("SLURM_STEP_NODELIST"), number_in("SLURM_JOB_ID"));
	} else if (test->hosts) {
		test->node = number_in("OMPI_COMM_WORLD_RANK");
		*root = on_first_host(test->hosts, 0);
		if (test->node == NO_NODE && !setenv(ROOT, root->s, 0))
			return hand_over((const char *[]){ "mpirun", "--host", test->hosts, "-n",
							   nodes, "--bind-to", "none", "-x", ROOT,
							   NULL },
					 argv);
	} else if (test->nodes == 1) {
		test->node = 0;
	}
	return test->node < test->nodes ?
		       0 :
		       usage_error("say where the nodes are, with -S, --hosts or --node-rank");
}

static _Noreturn void be_rank(const struct test *test, u32 rank, const char *root, pid_t parent)
{
	int err = prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ?
			  0 :
			  run_rank(test, rank, root);

	if (err)
		fprintf(stderr, "nccom-test: rank %u: %s\n", rank, vn_error());
	exit(err ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void wake_up(int signal)
{
}

/* Returns how many failed. */
static u32 await_ranks(pid_t *ranks, u32 count, u32 failures)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake_up }, NULL);
	for (u32 left = count; left;) {
		int status;
		pid_t ended;

		alarm(failures ? GRACE_SECONDS : 0);
		ended = wait(&status);
		if (ended < 0 && errno != EINTR)
			return failures + left;
		for (u32 i = 0; i < count; i++) {
			if (ended < 0 && ranks[i])
				kill(ranks[i], SIGKILL);
			if (ranks[i] != ended)
				continue;
			ranks[i] = 0;
			failures += status != 0;
			left--;
		}
	}
	alarm(0);
	return failures;
}

static int check_machine(const struct test *test, u32 ranks)
{
	struct drm_vneuron_device_info device;
	struct vneuron *machine;
	int cores, err = from_runtime(vneuron_open(&machine));

	if (err)
		return err;
	cores = from_runtime(
		vneuron_query(machine, 0, VNEURON_QUERY_DEVICE, &device, sizeof(device), 1));
	if (cores >= 0)
		cores = from_runtime(vneuron_visible_cores(machine, &(unsigned int){ 0 }, 1));
	vneuron_close(machine);
	if (cores < 0)
		return cores;
	if ((u32)cores < ranks)
		return vn_fail(
			-EINVAL,
			"%u ranks need as many cores, and this process sees %d of a virtual %s; "
			"start fewer, or take a larger profile",
			ranks, cores, device.profile);
	if (test->nodes > 1 && device.family == VNEURON_FAMILY_INF2)
		return vn_fail(-EINVAL,
			       "Inf2 has no collectives between nodes; take a Trn1 profile");
	return 0;
}

int launch(struct test *test, char **argv)
{
	u32 count = test->ranks / test->nodes, started, failures;
	pid_t ranks[VNEURON_MAX_RANKS], self = getpid();
	struct root root = {};
	int err = find_node(test, argv, &root) ?: check_machine(test, count);

	if (!err && test->nodes == 1)
		err = find_free_port(&root);
	if (err)
		return err;
	signal(SIGCHLD, SIG_DFL);
	for (started = 0; started < count; started++) {
		ranks[started] = fork();
		if (!ranks[started])
			be_rank(test, test->node * count + started, getenv(ROOT) ? NULL : root.s,
				self);
		if (ranks[started] < 0) {
			fprintf(stderr, "nccom-test: cannot start a rank: %m\n");
			break;
		}
	}
	failures = await_ranks(ranks, started, started < count);
	return failures ? vn_fail(-EIO, "%u errors found - test failed", failures) : 0;
}
