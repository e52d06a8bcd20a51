// SPDX-License-Identifier: MIT
#include "libnrt/claim.h"

#include "libnrt/settings.h"

#define NUM_CORES "NEURON_RT_NUM_CORES"

enum request {
	EVERY_CORE,
	NAMED_CORES,
	ANY_CORES, /* as many as the list has, wherever they are free */
};

static void fill(struct vn_core_list *cores, unsigned int first, unsigned int count)
{
	cores->count = count;
	for (unsigned int i = 0; i < count; i++)
		cores->ids[i] = first + i;
}

static NRT_STATUS read_request(const struct vneuron *machine, enum request *request,
			       struct vn_core_list *cores)
{
	unsigned int total = min_t(unsigned int, vneuron_core_count(machine), VN_MAX_LISTED_CORES);
	int named = vn_read_visible_cores(total, cores);
	unsigned int count = 0;
	NRT_STATUS status;

	*request = NAMED_CORES;
	if (named)
		return named < 0 ? NRT_INVALID : NRT_SUCCESS;
	status = rt_read_number(NUM_CORES, "cores", &count);
	if (status)
		return status;
	if (count > total)
		return vn_fail(NRT_INVALID,
			       NUM_CORES " is '%u', and this process sees %u cores; ask for fewer, "
					 "or use a larger profile",
			       count, total);
	*request = count ? ANY_CORES : EVERY_CORE;
	fill(cores, 0, count ?: total);
	return NRT_SUCCESS;
}

NRT_STATUS rt_count_wanted(const struct vneuron *machine, unsigned int *count)
{
	struct vn_core_list cores;
	enum request request;
	NRT_STATUS status = read_request(machine, &request, &cores);

	if (!status)
		*count = cores.count;
	return status;
}

static NRT_STATUS explain_busy(enum request request)
{
	static const char *const advice[] = {
		[EVERY_CORE] =
			"A process takes every core by default. To ask for fewer, set " NUM_CORES
			"=1, or name free ones in " VN_VISIBLE_CORES,
		[NAMED_CORES] = "To ask for fewer or other cores, change " VN_VISIBLE_CORES
				", or unset it and set " NUM_CORES "=1 to take any free one",
		[ANY_CORES] = "To ask for fewer cores, lower " NUM_CORES
			      ", or name free ones in " VN_VISIBLE_CORES,
	};

	/* The longest list of holders must not push the advice out of the line. */
	return vn_fail(NRT_FAILURE, "%.3900s. %s", vneuron_error(), advice[request]);
}

static NRT_STATUS take(struct vneuron *machine, enum request request, struct vn_core_list *cores)
{
	unsigned int first = 0;
	int err;

	if (request == ANY_CORES) {
		err = vneuron_claim_free(machine, cores->count, &first);
		fill(cores, first, cores->count);
	} else {
		err = vneuron_claim(machine, cores->ids, cores->count);
	}
	return err == -EBUSY ? explain_busy(request) : rt_status(err);
}

NRT_STATUS rt_claim(struct vneuron *machine, struct vn_core_list *cores)
{
	enum request request;
	bool reset = true;
	NRT_STATUS status = rt_read_flag("NEURON_RT_RESET_CORES", &reset);

	if (!status)
		status = read_request(machine, &request, cores);
	if (!status)
		status = take(machine, request, cores);
	for (unsigned int i = 0; !status && reset && i < cores->count; i++)
		status = rt_status(vneuron_reset_core(machine, cores->ids[i]));
	return status;
}
