// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/damage.h"

#include <signal.h>
#include <sys/mman.h>

#include "libvneuron/embedded/members.h"

#define TRUNCATED "was truncated"

/* A process has one state that is not abandoned. */
static struct vn_state *watched;
static struct sigaction next_handler;

static bool abandon(struct vn_state *state, const char *damage)
{
	(void)cmpxchg(&state->damage, NULL, damage);
	return mmap(state->file, state->size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	bool is_fault = info->si_code > 0;

	if (next_handler.sa_handler == SIG_IGN && !is_fault)
		return;
	if (next_handler.sa_handler == SIG_DFL || next_handler.sa_handler == SIG_IGN) {
		signal(number, SIG_DFL);
		/* A fault comes again by itself, with its address. */
		if (!is_fault)
			raise(number);
	} else if (next_handler.sa_flags & SA_SIGINFO) {
		next_handler.sa_sigaction(number, info, context);
	} else {
		next_handler.sa_handler(number);
	}
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	struct vn_state *state = smp_load_acquire(&watched);
	int saved_errno = errno;
	bool is_ours = state && info->si_code > 0 &&
		       (uintptr_t)info->si_addr - (uintptr_t)state->file < state->size;

	if (!is_ours || !abandon(state, TRUNCATED))
		pass_on(number, info, context);
	errno = saved_errno;
}

static void catch_bus_errors(void)
{
	struct sigaction action = {
		.sa_sigaction = on_bus_error,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
	};

	sigaction(SIGBUS, &action, &next_handler);
}

void vn_state_watch(struct vn_state *state)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, catch_bus_errors);
	smp_store_release(&watched, state);
}

static const char *find_damage(struct vn_state *state)
{
	struct vn_folder *folder = &state->folder;
	struct stat status;

	if (fstat(folder->fd, &status) || !vn_folder_is_our_file(folder, &status)) {
		/* Our next opening may well get the same numbers. */
		folder->fd = -1;
		folder->guard = -1;
		return "was closed by other code in this process";
	}
	if ((size_t)status.st_size < state->size)
		return TRUNCATED;
	if (!status.st_nlink)
		return "was deleted";
	/* A path that leads nowhere does no harm: we may have changed our root. */
	if (!stat(folder->file_path, &status) && !vn_folder_is_our_file(folder, &status))
		return "was replaced";
	if (READ_ONCE(vn_member_of(state, state->self.id)->id) != state->self.id)
		return "was overwritten";
	return NULL;
}

bool vn_state_inspect(struct vn_state *state, u64 now_ns)
{
	if (!READ_ONCE(state->damage) && now_ns >= READ_ONCE(state->trusted_until_ns)) {
		const char *damage = find_damage(state);

		if (damage)
			abandon(state, damage);
		else
			WRITE_ONCE(state->trusted_until_ns, now_ns + VN_TRUST_US * 1000ULL);
	}
	return !READ_ONCE(state->damage);
}
