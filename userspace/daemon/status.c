// SPDX-License-Identifier: MIT
#include "daemon/status.h"

#include <stdlib.h>

#include "daemon/log.h"
#include "libvneuron/vneuron.h"

int status_of(int result)
{
	if (result >= 0)
		return NERR(OK);
	vn_error_set("%s", vneuron_error());
	switch (-result) {
	case E2BIG:
	case EBADMSG:
	case EINVAL:
		return NERR(INVALID);
	case EPROTONOSUPPORT:
		return NERR(UNSUPPORTED_VERSION);
	case EDQUOT:
	case EMFILE:
	case ENOBUFS:
	case ENOMEM:
	case ENOSPC:
		return NERR(RESOURCE);
	case ETIMEDOUT:
		return NERR(TIMEOUT);
	case ECANCELED:
		return NERR(INFER_CANCELLED);
	case EDOM:
		return NERR(INFER_COMPLETED_WITH_NUM_ERR);
	case ERANGE:
		return NERR(INFER_COMPLETED_WITH_ERR);
	case ECOMM:
	case EHWPOISON:
	case ENODEV:
	case ENOTRECOVERABLE:
		return NERR(HW_ERROR);
	default:
		return NERR(FAIL);
	}
}

void send_with_status(struct call *call, void *response, int code)
{
	Nrt__Status status = NRT__STATUS__INIT, **field = wire_field(response, "status");
	bool is_status = call->types->output == &nrt__status__descriptor;

	status.code = code;
	if (code)
		status.details = (ProtobufCBinaryData){ strlen(vn_error()), (u8 *)vn_error() };
	if (field)
		*field = &status;
	call_send(call, is_status ? &status : response);
	if (field)
		*field = NULL;
	if (code)
		log_line(LOG_DEBUG, "%s: %s", call->method->name, vn_error());
}

void reply(struct call *call, void *response, int code)
{
	send_with_status(call, response, code);
	call_end(call, GRPC_OK);
}

void scratch_reply(struct scratch *scratch, struct call *call, void *response, int code)
{
	scratch_check(scratch, call);
	reply(call, response, code);
	scratch_free(scratch);
}

void reply_status(struct call *call, int code)
{
	const ProtobufCMessageDescriptor *type = call->types->output;
	void *response = malloc(type->sizeof_message);

	if (!response) {
		call_end(call, wire_out_of_memory());
		return;
	}
	protobuf_c_message_init(type, response);
	reply(call, response, code);
	free(response);
}

void outcome_set(struct outcome *outcome, int code)
{
	free(outcome->details);
	*outcome = (struct outcome){ code, code ? strdup(vn_error()) : NULL };
}

int outcome_get(const struct outcome *outcome)
{
	return outcome->code ? vn_fail(outcome->code, "%s", outcome->details ?: "") : 0;
}
