/* SPDX-License-Identifier: MIT */
/* A model as the command line names it: a file, and the shapes to compile it for if it is ONNX. */
#ifndef VN_TOOL_SOURCE_H
#define VN_TOOL_SOURCE_H

#include "compiler/compiler.h"
#include "tools/shared/files/arrays.h"
#include "tools/shared/command.h"

/* clang-format off */
#define COMPILER_OPTIONS \
	{ "const", required_argument, NULL, 'C' }, \
	{ "state", required_argument, NULL, 'R' }, \
	{ "precision", required_argument, NULL, 'P' }, \
	{ "weights", required_argument, NULL, 'W' }, \
	{ "cores", required_argument, NULL, 'N' }, \
	{ "seed", required_argument, NULL, 'S' }, \
	{ "no-winograd", no_argument, NULL, 'w' }
#define SOURCE_OPTIONS \
	{ "dim", required_argument, NULL, 'd' }, \
	{ "shape", required_argument, NULL, 's' }, \
	COMPILER_OPTIONS
/* clang-format on */
#define COMPILER_HELP                                                                                      \
	"  --const NAME=FILE      freeze an input, such as one that decides a shape\n"                     \
	"  --state INPUT=OUTPUT   keep an input on the device, where that output renews it; a * stands\n"  \
	"                         for the same text on both sides\n"                                       \
	"  --precision TYPE       round the operands of products to bf16 or fp16; or to int8, where the\n" \
	"                         weights are integers (default: fp32)\n"                                  \
	"  --weights TYPE         store the weights of matrix products as fp16, bf16, int8 or int4\n"      \
	"  --cores N              cut it into a pipeline of N stages; not for neuron-rtd\n"                \
	"  --seed N               of the random operators that have none of their own (default: 0)\n"      \
	"  --no-winograd          convolve directly: slower, but a NaN stays in its windows\n"
#define SOURCE_HELP                                                                                 \
	"  --dim NAME=N[,N]...    fix a named dimension of an ONNX model's inputs; several sizes\n" \
	"                         give a bucket for each, and all share one copy of the weights\n"  \
	"  --shape INPUT=AxBx...  fix the whole shape of one input\n" COMPILER_HELP

struct source {
	const char *path;
	struct vn_dim_option dims[VNEFF_MAX_TENSORS];
	struct vn_shape_option shapes[VNEFF_MAX_TENSORS];
	u32 sizes[VNEFF_MAX_TENSORS + VNEFF_MAX_BUCKETS]; /* of the dims */
	const char *states[VNEFF_MAX_TENSORS];
	size_t state_count;
	size_t size_count;
	size_t dim_count;
	size_t shape_count;
	struct arrays constants;
	const char *lender;
	bool lends;
	bool prints_json; /* a report, which has the notices */
	const char *print_after;
	void (*opened)(const char *location);
	u32 precision;
	enum vn_weights_option weights;
	const struct vn_blob *findings; /* optional: see model/questions.h */
	int (*await_findings)(void);
	u64 seed;
	u64 cores;
	u32 max_tokens;
	bool shapes_are_of_data;
	bool no_winograd;
};

/* Handles SOURCE_OPTIONS. It keeps pointers into @argument. */
int source_option(struct source *source, int letter, char *argument);
int source_add_shape(struct source *source, const struct vn_shape_option *shape);
/* For a model that is compiled already: fails if any option was given. */
int source_refuse_options(const struct source *source);

/* Splits NAME=VALUE in place and returns VALUE. Without a '=', all of it is VALUE, and *name NULL. */
char *split_assignment(char *argument, const char **name);

#endif
