// SPDX-License-Identifier: MIT
#include "common/error.h"
#include "libvneuron/vneuron.h"
#include "model/questions.h"

int64_t vneuron_answer(const struct vneuron_port *question, const void *data, int64_t *answer)
{
	static const struct {
		u32 dtype;
		u32 rank;
	} forms[VN_NO_QUESTION + 1] = {
		[VN_NONZERO] = { VNEURON_DTYPE_BOOL, 1 },
		[VN_UNIQUE] = { VNEURON_DTYPE_INT64, 2 },
		[VN_SORTED_UNIQUE] = { VNEURON_DTYPE_INT64, 2 },
		[VN_SUPPRESS] = { VNEURON_DTYPE_FLOAT32, 3 },
	};
	enum vn_question kind = vn_question_of(question->name);

	if (question->dtype != forms[kind].dtype || question->rank != forms[kind].rank)
		return vn_fail(-EINVAL, "the output '%s' is no question for the host",
			       question->name);
	return question->size ? vn_answer(kind, question->shape, data, (s64 *)answer) : 0;
}
