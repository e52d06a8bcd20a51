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
	if (limit && !strcmp(limit, "plain"))
		return &vn_plain_kernels;
	if (limit && strcmp(limit, "avx2") != 0)
		return NULL;
#ifdef __x86_64__
	if (vn_cpu_has_avx2())
		return &vn_avx2_kernels;
#endif
	return &vn_plain_kernels;
}
