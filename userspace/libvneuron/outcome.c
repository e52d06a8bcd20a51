// SPDX-License-Identifier: MIT
#include "libvneuron/outcome.h"

#include <string.h>

#include "libvneuron/diagnose.h"

#define RESET_AND_RELOAD "; reset the core with 'vneuron reset --core %u' and load the model again"

int vn_outcome_of(const struct vneuron_model *model,
		  const struct drm_vneuron_completion *completion, u32 timeout_ms)
{
	const char *place = vn_model_label(model, completion->detail);
	unsigned int core = model->core->id;

	switch (completion->status) {
	case VNEURON_STATUS_OK:
		return 0;
	case VNEURON_STATUS_BAD_INDEX:
		return vn_fail(
			-ERANGE,
			"an index is out of range in %s; check the inputs that hold ids or positions",
			place);
	case VNEURON_STATUS_TIMEOUT:
		return vn_fail(
			-ETIMEDOUT,
			"the execution timed out after %g s on core %u, in %s; raise the timeout",
			timeout_ms / 1e3, core, place);
	case VNEURON_STATUS_HUNG:
		return vn_fail(
			-ETIMEDOUT,
			"the execution timed out after %g s with core %u hung in %s, and the "
			"watchdog reset that core; load the model again",
			timeout_ms / 1e3, core, place);
	case VNEURON_STATUS_RESET:
		if (vn_core_check(model->core))
			return -ENODEV;
		return vn_fail(-ECANCELED,
			       "core %u was reset, which ended the execution; load the model again",
			       core);
	case VNEURON_STATUS_MEMORY_ERROR:
		return vn_fail(-EHWPOISON,
			       "core %u met an uncorrected memory error" RESET_AND_RELOAD, core,
			       core);
	case VNEURON_STATUS_DMA_ABORT:
		return vn_fail(-ECOMM, "a DMA abort halted core %u" RESET_AND_RELOAD, core, core);
	case VNEURON_STATUS_RESET_FAILED:
		return vn_fail(-ENOTRECOVERABLE,
			       "core %u did not come back from a reset" RESET_AND_RELOAD, core,
			       core);
	case VNEURON_STATUS_CANCELLED:
	case VNEURON_STATUS_DEVICE_LOST:
		return vn_diagnose(-ENODEV, model->core->node, "the execution was cut short");
	default:
		return vn_fail(
			-EIO,
			"the device ended the execution with status %u (detail %u); load the model again",
			completion->status, completion->detail);
	}
}

bool vn_is_lasting(enum vneuron_status status)
{
	switch (status) {
	case VNEURON_STATUS_RESET:
	case VNEURON_STATUS_HUNG:
	case VNEURON_STATUS_MEMORY_ERROR:
	case VNEURON_STATUS_DMA_ABORT:
	case VNEURON_STATUS_RESET_FAILED:
	case VNEURON_STATUS_DEVICE_LOST:
		return true;
	default:
		return false;
	}
}

/* By the bits, as a caller's memory may be unaligned and C has no 16-bit floats. */
static bool is_nan(const void *element, u32 dtype)
{
	u32 single;
	u16 half;

	if (dtype == VNEURON_DTYPE_FLOAT32) {
		memcpy(&single, element, sizeof(single));
		return (single & 0x7fffffff) > 0x7f800000;
	}
	memcpy(&half, element, sizeof(half));
	return (half & 0x7fff) > (dtype == VNEURON_DTYPE_FLOAT16 ? 0x7c00 : 0x7f80);
}

int vn_check_for_nan(const struct vneuron_port *port, const void *data)
{
	size_t step = vneuron_dtype_size(port->dtype);

	for (size_t at = 0; vneuron_dtype_is_float(port->dtype) && at < port->size; at += step)
		if (is_nan((const char *)data + at, port->dtype))
			return vn_fail(
				-EDOM,
				"output '%s' holds a NaN, first at element %zu; check the inputs and the weights",
				port->name, at / step);
	return 0;
}
