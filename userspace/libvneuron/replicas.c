// SPDX-License-Identifier: MIT
/* Which of a model's replicas takes the next call. It holds no lock, and knows no model. */
#include <stdlib.h>

#include "common/atomic.h"
#include "common/error.h"
#include "libvneuron/vneuron.h"

struct replica {
	atomic64_t calls; /* under way */
	bool broken;
};

struct vneuron_replicas {
	unsigned int count;
	atomic64_t turns;
	struct replica at[];
};

int vneuron_replicas_create(unsigned int count, struct vneuron_replicas **result)
{
	struct vneuron_replicas *replicas;

	if (!count)
		return vn_fail(-EINVAL, "there is no choosing among 0 replicas; pass at least 1");
	replicas = calloc(1, sizeof(*replicas) + count * sizeof(*replicas->at));
	if (!replicas)
		return vn_out_of_memory();
	replicas->count = count;
	*result = replicas;
	return 0;
}

void vneuron_replicas_free(struct vneuron_replicas *replicas)
{
	free(replicas);
}

static s64 burden_of(const struct replica *replica)
{
	return READ_ONCE(replica->broken) ? INT64_MAX : atomic64_read(&replica->calls);
}

unsigned int vneuron_replicas_take(struct vneuron_replicas *replicas)
{
	unsigned int start, best;

	if (replicas->count == 1)
		return 0;
	start = (atomic64_add_return(1, &replicas->turns) - 1) % replicas->count;
	best = start;
	for (unsigned int step = 1; step < replicas->count; step++) {
		unsigned int i = (start + step) % replicas->count;

		if (burden_of(&replicas->at[i]) < burden_of(&replicas->at[best]))
			best = i;
	}
	atomic64_add(1, &replicas->at[best].calls);
	return best;
}

void vneuron_replicas_give(struct vneuron_replicas *replicas, unsigned int index, int broken)
{
	if (replicas->count == 1)
		return;
	if (broken)
		WRITE_ONCE(replicas->at[index].broken, true);
	atomic64_sub(1, &replicas->at[index].calls);
}
