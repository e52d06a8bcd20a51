// SPDX-License-Identifier: MIT
/*
 * Usage: signals SINGLE.vneff PIPELINE.vneff ROOT COUNT
 *
 * Two single clients, two pipelines and a job of three ranks share a machine. Each lives short
 * lives, from opening it to closing it, and checks every answer. COUNT times, one of them is killed
 * or stopped at a random moment. The others must go on, and the cores must be free for its heir.
 * The two files have one model, with a float32 input and output.
 */
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/atomic.h"
#include "common/file.h"
#include "lib/must.h"
#include "lib/programs.h"
#include "lib/random.h"
#include "libvneuron/vneuron.h"

#define RANKS 3
#define RUNS_IN_A_LIFE 8
#define ELEMENTS 20000
#define RANK_TIMEOUT_MS 500
/* Only there to end a hang. */
#define PATIENCE_NS (60 * NSEC_PER_SEC)
/* The status of a rank whose job has failed. */
#define TOLD 3

enum role { SINGLE, PIPELINE, RANK, ROLES };

static struct player {
	enum role role;
	unsigned int cores[2]; /* they share devices, and one pipeline spans two */
	u32 rank;
	pid_t pid;
} players[] = {
	{ SINGLE, { 0 } },  { SINGLE, { 5 } },	{ PIPELINE, { 3, 4 } }, { PIPELINE, { 8, 9 } },
	{ RANK, { 1 }, 0 }, { RANK, { 6 }, 1 }, { RANK, { 10 }, 2 },
};

#define PLAYERS ARRAY_SIZE(players)
#define for_each_player(player) \
	for (struct player *player = players; player < players + PLAYERS; player++)

static struct {
	/* Right answers, and refusals for a lock that a stopped one holds. */
	atomic64_t beats[PLAYERS];
	atomic64_t refusals;
	bool is_one_stopped;
	u8 expected[1 << 16];
} * shared;

static struct vn_blob files[2];
static const char *root;

static void beat(const struct player *player)
{
	atomic64_add(1, &shared->beats[player - players]);
}

static int infer(struct vneuron *machine, const struct player *player, u8 *first_answer)
{
	const struct vn_blob *file = &files[player->role];
	struct vneuron_tensor *x = NULL, *y = NULL;
	struct vneuron_model *model;
	size_t size;
	int err = vneuron_model_load_stages(machine, player->cores, 1 + player->role, file->data,
					    file->size, -1, &model);

	if (err)
		return err;
	size = vneuron_model_port(model, VNEURON_INPUT, 0)->size;
	must(size <= sizeof(shared->expected));
	err = vneuron_tensor_alloc(machine, player->cores[0], VNEURON_ON_DEVICE, size, &x) ?:
		      vneuron_tensor_alloc(machine, player->cores[player->role], VNEURON_ON_HOST,
					   size, &y);
	for (int run = 0; run < RUNS_IN_A_LIFE && !err; run++) {
		fill_noise(vneuron_tensor_data(x), size / sizeof(float));
		memset(vneuron_tensor_data(y), 0, size);
		err = vneuron_run(model, &x, &y, NULL);
		if (first_answer)
			memcpy(first_answer, vneuron_tensor_data(y), size);
		must(err || !memcmp(vneuron_tensor_data(y), shared->expected, size));
		beat(player);
	}
	vneuron_tensor_free(x);
	vneuron_tensor_free(y);
	vneuron_model_unload(model);
	return err;
}

static int add_up(struct vneuron_world *world, const struct player *player, u32 turn)
{
	static s32 numbers[ELEMENTS];
	const struct vneuron_collective sum = { VNEURON_ALL_REDUCE,
						VNEURON_DTYPE_INT32,
						turn % 2 ? ELEMENTS : 3,
						numbers,
						numbers,
						VNEURON_FN_ADD,
						.timeout_ms = RANK_TIMEOUT_MS };
	int err;

	for (u32 i = 0; i < sum.count; i++)
		numbers[i] = (s32)((i + turn) << player->rank);
	err = vneuron_world_run(world, &sum);
	for (u32 i = 0; i < sum.count && !err; i++)
		must(numbers[i] == (s32)((i + turn) * (BIT(RANKS) - 1)));
	return err;
}

static int be_rank(struct vneuron *machine, const struct player *player)
{
	const struct vneuron_rank rank = { player->rank, RANKS, root };
	struct vneuron_world *world;
	int err = vneuron_world_create(machine, player->cores[0], &rank, &world) ?:
			  vneuron_world_join(world);

	for (u32 turn = 0; !err; turn++) {
		err = add_up(world, player, turn % 1000);
		if (!err)
			beat(player);
	}
	if (err == -ECONNRESET || err == -ETIMEDOUT)
		_exit(TOLD);
	return err;
}

static int live(const struct player *player, u8 *first_answer)
{
	struct vneuron *machine;
	int err = vneuron_open(&machine);

	if (err)
		return err;
	err = vneuron_claim(machine, player->cores, 1 + (player->role == PIPELINE));
	if (!err)
		err = player->role == RANK ? be_rank(machine, player) :
					     infer(machine, player, first_answer);
	vneuron_close(machine);
	return err;
}

static void start(struct player *player)
{
	player->pid = fork();
	must(player->pid >= 0);
	if (player->pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		int err = live(player, NULL);

		if (err == -ENOLCK && READ_ONCE(shared->is_one_stopped)) {
			atomic64_add(1, &shared->refusals);
			beat(player);
		} else if (err) {
			fprintf(stderr, "player %td: %s\n", player - players, vneuron_error());
			_exit(EXIT_FAILURE);
		}
		/* So that the others, and whoever sends the signals, get the CPU. */
		usleep(random_below(2000));
	}
}

/* Only a rank may end by itself. */
static bool has_ended(struct player *player, int options)
{
	siginfo_t end = {};

	if (!player->pid)
		return true;
	must(!waitid(P_PID, player->pid, &end, WEXITED | options));
	if (!end.si_pid)
		return false;
	if (end.si_status != (end.si_code == CLD_EXITED ? TOLD : SIGKILL))
		errx(EXIT_FAILURE, "player %td ended with %s %d", player - players,
		     end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);
	player->pid = 0;
	return true;
}

static void end(struct player *player)
{
	must(!player->pid || !kill(player->pid, SIGKILL));
	has_ended(player, 0);
}

#define await(condition)                                                          \
	for (u64 began = vn_clock_ns(CLOCK_MONOTONIC); !(condition); usleep(200)) \
	must(vn_clock_ns(CLOCK_MONOTONIC) - began < PATIENCE_NS)

static s64 beats_of(const struct player *player)
{
	return atomic64_read(&shared->beats[player - players]);
}

/* The ranks that are left must notice by themselves, unless they never met: then a launcher ends them. */
static void clear_job(const struct player *stopped, bool has_met)
{
	for_each_player(player) {
		if (player->role != RANK || player == stopped)
			continue;
		if (has_met)
			await(has_ended(player, WNOHANG));
		end(player);
	}
}

static s64 beats_at_jobs_start[PLAYERS];

static bool job_has_met(void)
{
	for_each_player(player)
		if (player->role == RANK &&
		    beats_of(player) == beats_at_jobs_start[player - players])
			return false;
	return true;
}

static void start_the_missing(void)
{
	bool job_is_over = false;

	for_each_player(player)
		job_is_over |= has_ended(player, WNOHANG) && player->role == RANK;
	if (job_is_over)
		clear_job(NULL, job_has_met());
	for_each_player(player) {
		if (player->pid)
			continue;
		beats_at_jobs_start[player - players] = beats_of(player);
		start(player);
	}
}

static void await_the_others(const struct player *victim)
{
	for_each_player(player) {
		s64 before = beats_of(player);

		if (player != victim &&
		    (player->role != RANK || (victim->role != RANK && job_has_met())))
			await(beats_of(player) != before || has_ended(player, WNOHANG));
	}
}

static void stop_for_a_while(struct player *victim)
{
	siginfo_t stop;

	WRITE_ONCE(shared->is_one_stopped, true);
	must(!kill(victim->pid, SIGSTOP) &&
	     !waitid(P_PID, victim->pid, &stop, WSTOPPED | WEXITED | WNOWAIT));
	await_the_others(victim);
	if (victim->role == RANK && !random_below(32) && job_has_met())
		clear_job(victim, true);
	must(!kill(victim->pid, SIGCONT));
	/* Whoever was refused has looked at this by then. */
	await_the_others(victim);
	WRITE_ONCE(shared->is_one_stopped, false);
}

static void must_be_free(void)
{
	struct drm_vneuron_device_info info;
	struct vneuron *machine;

	for_each_player(player)
		end(player);
	must(!vneuron_open(&machine));
	for (unsigned int device = 0; device < vneuron_device_count(machine); device++) {
		must(vneuron_query(machine, device, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1) ==
		     1);
		must(!info.claimed_cores && !info.memory_used && !info.backing_used);
	}
	vneuron_close(machine);
}

int main(int argc, char **argv)
{
	u64 sent[ROLES][2] = {}, count, answers = 0;

	must(argc == 5 && !vn_file_read(argv[1], &files[SINGLE]) &&
	     !vn_file_read(argv[2], &files[PIPELINE]));
	root = argv[3];
	count = strtoull(argv[4], NULL, 10);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	must(shared != MAP_FAILED && !live(players, shared->expected));

	for (u64 turn = 1; turn <= count; turn++) {
		struct player *victim = &players[random_below(PLAYERS)];
		bool stops = random_below(2);

		start_the_missing();
		/* Or most would strike a job that is still starting. */
		if (victim->role == RANK && random_below(3))
			await(job_has_met());
		usleep(random_below(8U << random_below(10)));
		if (stops) {
			stop_for_a_while(victim);
		} else {
			end(victim);
			await_the_others(victim);
		}
		sent[victim->role][stops]++;
		if (turn % 100 == 0 || turn == count)
			must_be_free();
	}
	for_each_player(player)
		answers += beats_of(player);
	for (enum role role = 0; role < ROLES; role++)
		printf("%s: %llu kills, %llu stops\n",
		       (const char *[]){ "clients", "pipelines", "ranks" }[role], sent[role][0],
		       sent[role][1]);
	printf("%llu right answers; %lld refusals for a stopped holder's lock\n",
	       answers - atomic64_read(&shared->refusals), atomic64_read(&shared->refusals));
	return 0;
}
