// SPDX-License-Identifier: MIT
#include "chip/ops/worker.h"

void vn_section_begin(struct vn_worker *worker)
{
	worker->budget = VN_SECTION_NS;
	vn_fpu_begin(&worker->fpu);
}

void vn_section_end(struct vn_worker *worker)
{
	vn_fpu_end(&worker->fpu);
}

bool vn_section_renew(struct vn_worker *worker)
{
	bool stop;

	vn_section_end(worker);
	cond_resched();
	stop = worker->must_stop && worker->must_stop(worker->context);
	vn_section_begin(worker);
	return !stop;
}

const struct vn_kernels *vn_kernels_select(const char *limit)
{
	const struct {
		const struct vn_kernels *kernels;
		bool runs;
	} ladder[] = { { &vn_plain_kernels, true }, VN_HOST_KERNELS };
	const struct vn_kernels *best = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(ladder); i++) {
		if (ladder[i].runs)
			best = ladder[i].kernels;
		if (limit && !strcmp(limit, ladder[i].kernels->name))
			return best;
	}
	return limit ? NULL : best;
}
