/* SPDX-License-Identifier: MIT */
/* ONNX in, .vneff out. Equal input gives equal bytes, on any host. */
#ifndef VN_COMPILER_H
#define VN_COMPILER_H

#include "model/vneff.h"

#define VN_MAX_ONNX_SIZE INT32_MAX
#define VN_ONNX_TOO_LARGE \
	"an ONNX file holds at most 2 GiB, so this is not one; export it with external data"

/* The sizes of one of the model's named dimensions. Each combination of such sizes is a bucket. */
struct vn_dim_option {
	const char *name;
	const u32 *sizes;
	u32 count;
};

/* The whole shape of one input. */
struct vn_shape_option {
	const char *input; /* NULL for a model's only one */
	u32 rank;
	u32 dim[VNEFF_MAX_RANK];
};

/* The value of an input that is to be part of the model. It has the input's own type. */
struct vn_frozen_input {
	struct vn_shape_option shape;
	void *data;
};

/* What the weights of matrix products are stored as, unless the file has fewer bits. */
enum vn_weights_option {
	VN_WEIGHTS_AS_GIVEN,
	VN_WEIGHTS_FP16,
	VN_WEIGHTS_BF16,
	VN_WEIGHTS_INT8,
	VN_WEIGHTS_INT4,
};

#define VN_MIN_TOKENS 4
#define VN_MAX_TOKENS (1U << 19)

/* What a user should know of a model that compiles. */
enum vn_notice { VN_NOTICE_FLOAT64, VN_NOTICE_PARTS, VN_NOTICE_RANDOM, VN_NOTICES };

struct vn_compile_options {
	const char *name; /* what tools will call the model */
	const char *path; /* of the model, beside which its external data lies */
	bool is_mapped; /* its bytes are that file's pages, which may be dropped once they are read */
	const struct vn_dim_option *dims;
	size_t dim_count;
	const struct vn_shape_option *shapes;
	size_t shape_count;
	const struct vn_frozen_input *frozen;
	size_t frozen_count;
	const char *const
		*states; /* each INPUT=OUTPUT, where a '*' is the same text on both sides */
	size_t state_count;
	/* Optional. The new model uses the weights of this one, and holds only those that it lacks. */
	const struct vneff *lender;
	bool lends; /* others will borrow from it */
	/* The shapes are those of data for every input, so a missing one is missing data. */
	bool shapes_are_of_data;
	bool no_winograd;
	/* Optional. The result is then the part of the model after these: see model/questions.h. */
	const struct vn_blob *findings;
	/* Optional, for the end of that part. Gives 1 to go on with more of them, 0 or an error. */
	int (*await_findings)(void);
	u64 seed;
	u32 precision; /* the type that the operands of products are rounded to, or 0 */
	enum vn_weights_option weights;
	u32 cores;	/* if above 1, the model is a pipeline of so many stages */
	u32 max_tokens; /* if not 0, the model is a decoder, and its cache has room for so many */
	const char
		*print_after; /* optional: the pass after which the graph goes to standard output */
	void (*opened)(const char *location);	 /* optional; told of each file of external data */
	void (*needs_frozen)(const char *input); /* optional; told of each that a refusal names */
	void (*notice)(enum vn_notice kind, const char *text);	  /* optional; perhaps many times */
	void (*progress)(const char *stage, u64 done, u64 total); /* optional */
};

struct vn_compiled;

/*
 * Fails with -EBADMSG for a broken model, -ENOTSUP for one beyond us, -EINVAL for the options.
 * The weights are packed only as they are written, so the arguments must outlast the result.
 */
int vn_compile(const struct vn_blob *onnx, const struct vn_compile_options *options,
	       struct vn_compiled **compiled);
const struct vneff *vn_compiled_tables(const struct vn_compiled *compiled);
/* One of these, once. The first is for vn_file_stage_with(). */
int vn_compiled_write(int fd, void *compiled);
int vn_compiled_bytes(struct vn_compiled *compiled, struct vn_blob *vneff);
void vn_compiled_free(struct vn_compiled *compiled);

/* An input as the model declares it. */
struct vn_declared_input {
	const char *name;
	u32 dtype;
	const char *stands_for;		      /* the declared type, if the chip lacks it */
	const char *renewed_by;		      /* the output, if it is state */
	bool has_default;		      /* a weight that is listed as an input too */
	int rank;			      /* -1 if that is open */
	s64 size[VNEFF_MAX_RANK];	      /* likewise */
	const char *dim_name[VNEFF_MAX_RANK]; /* or NULL */
};

struct vn_declared_output {
	const char *name;
	u32 dtype;
	const char *stands_for;
	bool is_sequence; /* then item N is the port NAME.N */
};

/* What can be known of an ONNX model without compiling it. */
struct vn_interface {
	struct vn_declared_input *inputs;
	size_t input_count;
	struct vn_declared_output *outputs; /* but for those that renew state */
	size_t output_count;
};

/* Returns what @use does. The interface lasts as long as that call. Only the states matter of @options. */
int vn_describe(const struct vn_blob *onnx, const struct vn_compile_options *options,
		int (*use)(const struct vn_interface *, void *), void *context);

/* Appends " OPTION NAME=VALUE" to the message, with @name quoted for a shell. */
void vn_advise_option(const char *option, const char *name, const char *value);

/* One element of a floating-point type, as the chip converts it. */
float vn_real_of(const void *element, u32 dtype);
void vn_set_real(void *element, u32 dtype, float real);

/* The passes in their order, and then NULL. */
const char *vn_pass_name(size_t index);
/* The supported operators in alphabetical order: start from "", and stop at NULL. */
const char *vn_next_operator(const char *previous);

#endif
