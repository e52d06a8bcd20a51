/* SPDX-License-Identifier: MIT */
/* What run and bench share: from a command line to a loaded model with its tensors filled. */
#ifndef VN_TOOL_INFERENCE_H
#define VN_TOOL_INFERENCE_H

#include "tools/shared/files/exchange.h"
#include "tools/shared/files/model_file.h"
#include "tools/vneuron/parts.h"

/* clang-format off */
#define INFERENCE_OPTIONS \
	{ "input", required_argument, NULL, 'i' }, \
	{ "core", required_argument, NULL, 'c' }, \
	{ "timeout", required_argument, NULL, 't' }, \
	{ "rank", required_argument, NULL, 'k' }, \
	{ "world-size", required_argument, NULL, 'K' }, \
	{ "verbose", no_argument, NULL, 'v' }
/* clang-format on */
#define INFERENCE_HELP                                                                            \
	"  --core N               run on this core (default: the first free one)\n"               \
	"  --timeout SECONDS      limit on one execution (default: the device's, 30)\n"           \
	"  --rank R               be this rank of a job, which meets at NEURON_RT_ROOT_COMM_ID\n" \
	"  --world-size N         and has so many\n"                                              \
	"  -v, --verbose          say which backend runs it, and what memory the tensors are in\n"

struct inference {
	struct source source;
	struct exchange exchange;
	bool zero_missing_inputs;
	bool in_parts; /* an ONNX model may be cut, and then preparing runs all but the last part */
	bool core_chosen;
	bool verbose;
	unsigned int core; /* the first, of a pipeline */
	u64 timeout_seconds;
	bool rank_chosen;
	u64 rank;
	u64 world_size;
	const char *trace_path;

	struct parts parts;
	unsigned int own_inputs;
	struct vneuron *machine;
	struct vneuron_model *model;
	unsigned int bucket;
	struct vneuron_tensor *tensors[2][VNEFF_MAX_TENSORS]; /* by enum vneuron_direction */
	struct vneuron_tensor
		*inputs[VNEFF_MAX_TENSORS]; /* those, and what earlier parts have left */
};

/* Handles INFERENCE_OPTIONS and SOURCE_OPTIONS, 'o' for an output's file and 'T' for a trace's. */
int inference_option(void *inference, int letter, char *argument);
int inference_prepare(struct inference *inference);
int inference_run(struct inference *inference, struct drm_vneuron_completion *completion);
/* Makes the state, as it is now, the last of the outputs. */
int inference_read_state(struct inference *inference);
/* Also after a failure to prepare. */
void inference_finish(struct inference *inference);

#endif
