/* SPDX-License-Identifier: MIT */
/*
 * The compiler's form of a model: values in order, each computed from earlier
 * ones by one of a few kinds of operation that lie close to the chip's.
 *
 * The first failure sticks in graph->err. From then on, whatever takes a graph
 * does nothing and returns NULL or zeroes, and accepts those as arguments, so
 * that calls nest without a test after each. Such a NULL has a harmless shape.
 */
#ifndef VN_GRAPH_H
#define VN_GRAPH_H

#include "common/error.h"
#include "compiler/compiler.h"
#include "compiler/graph/shape.h"

enum storage_kind { STORAGE_CONSTANT, STORAGE_SCRATCH, STORAGE_PORT };

/* A block of memory, which any number of tensors may look at. */
struct storage {
	enum storage_kind kind;
	u64 size;
	struct contents *contents;   /* a constant's */
	const struct narrow *narrow; /* see narrow.h */
	bool is_weight;		     /* the file's, or made from those */
	bool is_nibbles;	     /* bytes that the file has in four bits */
	struct usage *usage;	     /* see coalesce.c */
	u32 uses;		     /* see strips.c */
	const struct instruction *first_use;
	struct instruction *last_use;
	struct storage *next_to_end; /* of those that have the same last use */
	u32 number;		     /* for printing */
	bool placed;
	u32 slot;
	u64 offset;
};

/* A strided view of a storage. Offset and strides count elements. */
struct tensor {
	u32 dtype;
	struct shape shape;
	struct storage *storage;
	s64 offset;
	s64 stride[MAX_RANK];
};

enum value_kind {
	VALUE_INPUT,
	VALUE_CONSTANT,
	VALUE_RESHAPE,
	VALUE_BITCAST,
	VALUE_VIEW,	   /* transposes, slices or broadcasts, by its map */
	VALUE_CONCAT,	   /* along its axis */
	VALUE_GATHER,	   /* from its first input, along its axis, by its second */
	VALUE_PICK,	   /* likewise, with an index for each element of the result */
	VALUE_SCATTER,	   /* its first input, with the third put where the second says */
	VALUE_ELEMENTWISE, /* its inputs broadcast */
	VALUE_REDUCE,	   /* the axes that it has shrunk to 1 */
	VALUE_NORMALIZE,   /* the last axis */
	VALUE_MATMUL,
	VALUE_CONV, /* two-dimensional, on NCHW, as is POOL */
	VALUE_POOL,
	VALUE_ATTENTION,  /* see attention.h */
	VALUE_COLLECTIVE, /* of its input, whose blocks lie one after the other */
	VALUE_VARIABLE,	  /* see control.h, as for the next two */
	VALUE_STORE,
	VALUE_MARK,	/* its function is an &enum mark */
	VALUE_SEQUENCE, /* only while importing: see onnx/sequence.h */
};

/* The inputs of a product, and of NORMALIZE. All but the operands are optional. */
enum {
	IN_LEFT,
	IN_RIGHT,
	IN_BIAS,
	IN_RESIDUAL,
	IN_OFFSETS, /* these two only with bytes: see bytes.h */
	IN_GAINS,
	PRODUCT_INPUTS
};
enum { IN_ROWS, IN_GAIN, IN_OFFSET };
enum {
	IN_QUERIES,
	IN_KEYS,
	IN_VALUES,
	IN_LIMIT /* a bias, or how many keys there are */
};
/* A loop's variable has the first of these, and a branch's the second. */
enum { IN_INITIAL, IN_CHOOSER };

/* Axis i of a view walks axis from[i] of its source in steps of step[i]; -1 is a new axis. */
struct axis_map {
	int from[MAX_RANK];
	s64 step[MAX_RANK];
	s64 start[MAX_RANK]; /* by the source's axes */
};

/* How far the model fixes a value's last bit. */
enum digits {
	DIGITS_FEW,  /* it may be as short as a whole number, and so may its sums */
	DIGITS_FULL, /* it fills a float32, so that its sums will round */
	DIGITS_OPEN, /* two runtimes would not agree on it */
};

/* The keys that a query sees, counted from its own, as &struct vneuron_attention has them. */
struct band {
	s32 first;
	s32 last;
};

#define EVERY_KEY ((struct band){ INT32_MIN, INT32_MAX })

/* The last stages of a product of bytes, as &struct vneuron_byte_conv has them. */
struct steps {
	float low;
	float high;
	float residual_zero;
	float residual_scale;
	float zero_point;
};

/* A step of the plan, which still lacks its places in the scratch and among the strings. */
struct collective {
	struct vneff_step step;
	const char *ranks;
};

/**
 * struct value - one tensor of the model, and how to compute it
 * @kind: the operation
 * @folded_from: for a constant, the kind that it was, whose other fields it still has
 * @tensor: its type and shape. A constant has the rest at once, others when lowered.
 * @in: at least VNEURON_MAX_SOURCES entries, where NULL is an absent one
 * @in_count: their number
 * @function: of the chip
 * @alpha: the function's first constant, the epsilon of a normalisation, or attention's cap
 * @beta: its second
 * @scale: of a product
 * @flags: for its instruction
 * @steps: of a product of bytes
 * @axis: see &enum value_kind
 * @extent: if not 0, how far a scatter's indices go, on past the end of their axis
 * @band: of attention
 * @in_panels: its keys and values are, and so have three axes for the usual two
 * @groups: of a convolution
 * @collective: what the ranks do
 * @digits: see mark_exact_values()
 * @exact: a later step magnifies its last bit, so no rewrite may round it otherwise
 * @before_jump: it leads to a jump, with no step between whose rounding is open
 * @loose: its last bit is open, or that of a value which it comes of
 * @stated: a cast that the model asks for, as opposed to one that ends an operator
 * @stands_for: ONNX's number of a type that the chip lacks, or 0: see onnx/types.h
 * @rounded: it stands for float64, and may differ from that
 * @window: of a convolution or a pool
 * @map: of a view
 * @label: the model's node that it comes from
 * @region: the branch or body that it lies in, or else the model itself
 * @number: for printing
 * @next: in the graph's order, which leaves out constants and inputs
 * @previous: likewise
 * @uses: see count_uses()
 * @consumer: one of its users
 * @packed: a constant's form for products, once one has needed it
 * @as_real: for a sum of integers, a faster way to what a cast to float32 gives
 * @as_unsigned: for int8 that have just been quantised, the same plus 128, as products want them
 * @home: a concatenation that it may be computed in, from @home_start on
 * @home_start: along that one's axis
 * @twin: what a pass has made of it
 */
struct value {
	enum value_kind kind;
	enum value_kind folded_from;
	struct tensor tensor;
	struct value **in;
	int in_count;
	u32 function;
	float alpha;
	float beta;
	float scale;
	u32 flags;
	struct steps steps;
	int axis;
	s64 extent;
	struct band band;
	bool in_panels;
	s64 groups;
	const struct collective *collective;
	enum digits digits;
	bool exact;
	bool before_jump;
	bool loose;
	bool stated;
	u8 stands_for;
	bool rounded;
	struct vneuron_window window[2];
	struct axis_map map;
	const char *label;
	const struct region *region;
	u32 number;
	struct value *next;
	struct value *previous;
	u32 uses;
	struct value *consumer;
	const struct packed *packed;
	struct value *as_real;
	struct value *as_unsigned;
	struct value *home;
	s64 home_start;
	struct value *twin;
};

/* A stretch of the order, while it is being made. */
struct region {
	struct value *first;
	struct value *last;
};

#define OPERAND_COUNT (1 + VNEURON_MAX_SOURCES)

/*
 * A plan is cut out of the code at marks, which are no instructions. They pair off like
 * brackets. The flag of a mark is its operand 1: one byte in the scratch.
 */
enum mark {
	MARK_NONE,
	MARK_SKIP,	 /* opens a region, which is left out if the flag is zero */
	MARK_END,	 /* closes it */
	MARK_REPEAT,	 /* likewise, but starts it again unless the flag is zero */
	MARK_COLLECTIVE, /* from the first source to the destination */
	MARK_PASS,	 /* ends a stage of a pipeline */
};

/* Until memory is planned, an operand's offset counts from the start of its storage. */
struct instruction {
	enum mark mark;
	const struct collective *collective;
	struct vneff_step *pass;
	struct vneuron_instruction insn;
	struct storage *storage[OPERAND_COUNT];
	const char *label;
	u32 position;		    /* grows along the code */
	struct instruction *region; /* the mark that opens the innermost one around it, or NULL */
	struct instruction *closer; /* of such a mark */
	struct storage *ending;	    /* the first of those whose last use it is */
	struct instruction *next;
};

/* The destination is operand 0. */
static inline struct vneuron_operand *operand_at(struct vneuron_instruction *insn, int index)
{
	return index ? &insn->src[index - 1] : &insn->dst;
}

struct port {
	const char *name;
	struct value *value;
};

/* An input that stays on the device, and the output that takes its place after each execution. */
struct state_pair {
	struct port input;
	struct port output;
};

/* One bucket of a model. The graphs of all share the file and its weights, and are freed together. */
struct graph {
	int err;
	const struct vn_compile_options *options;
	u32 bucket;
	struct onnx_file *onnx;
	bool is_passing;	 /* only a probe, which is freed before the others */
	struct decoder *decoder; /* with max_tokens */
	const char *label;	 /* for the values and instructions that are made next */
	struct cleanup *cleanups;
	char *spare; /* of the block that small things share */
	size_t spare_size;
	size_t block_size;
	void *fold_scratch;
	/* What the limits on compiling are measured by. */
	u32 value_count;
	u64 weight_bytes;
	u64 folded_bytes;
	u64 folded_operations;

	struct port *ports; /* the inputs, then the outputs */
	u32 input_count;
	u32 port_count;
	struct state_pair *states; /* their slots follow those of the ports */
	u32 state_count;
	struct value *first;
	struct value *last;
	u32 lacks; /* how many things of the model's a refusal has named: see support.c */
	const char *shaping_loop; /* the label of one that a shape depends on: see freezing.c */

	struct instruction *code;
	struct instruction *last_instruction;
	struct instruction *open_region;
	u32 instruction_count; /* that were emitted, marks too */
	u64 scratch_size;
};

#define graph_fail(graph, error, ...)              \
	({                                         \
		if (!(graph)->err) {               \
			vn_error_set(__VA_ARGS__); \
			(graph)->err = (error);    \
		}                                  \
		NULL;                              \
	})
#define graph_invalid(graph, ...) graph_fail(graph, -EBADMSG, __VA_ARGS__)
#define graph_unsupported(graph, ...) graph_fail(graph, -ENOTSUP, __VA_ARGS__)

void *graph_out_of_memory(struct graph *graph);

/* Zeroed memory, and other things, that last until graph_free(). */
void *graph_alloc(struct graph *graph, size_t count, size_t size);
char *graph_printf(struct graph *graph, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Likewise, and counted against the limit on constants that the compiler makes. */
void *graph_alloc_constant(struct graph *graph, u64 count, u64 size);
bool graph_count_constant(struct graph *graph, u64 count, u64 size);
bool graph_count_folding(struct graph *graph, u64 operations);
void graph_notice(struct graph *graph, enum vn_notice kind, const char *text);
void graph_report(const struct graph *graph, const char *stage, u64 done, u64 total);
/* If this fails, it releases @thing at once. */
bool graph_keep(struct graph *graph, void *thing, void (*release)(void *thing));
void graph_free(struct graph *graph);

/* An array that grows has room up to the next power of two. */
static inline u64 room_for(u64 count)
{
	return count <= 1 ? count : BIT_ULL(64 - __builtin_clzll(count - 1));
}

/* The graph has room for VNEFF_MAX_TENSORS ports, and fails for more. */
void add_input_port(struct graph *graph, struct port port);
void add_output_port(struct graph *graph, struct port port);

/* Fails for a shape that the device cannot hold. */
bool graph_check_shape(struct graph *graph, const struct shape *shape);
/* A value that is not yet part of the graph's order. */
struct value *value_new(struct graph *graph, enum value_kind kind, u32 dtype,
			const struct shape *shape, struct value *const *in, int in_count);
/* Appends @value, after whatever it needs that is not in the order yet. */
void region_append(struct region *region, struct value *value);
/* After a false start: its values may be appended elsewhere. */
void region_discard(struct region *region);
/* Makes @value compute itself as @model does. It keeps its place, its users and its shape. */
void value_become(struct graph *graph, struct value *value, const struct value *model);
/* A new value that is computed as @model is, from inputs that the caller may change. */
struct value *value_like(struct graph *graph, const struct value *model, u32 dtype);
/* As value_become(), for a @model that has just been built. What is new in that goes before @value. */
void value_replace(struct graph *graph, struct value *value, struct value *model);
/* For a graph without branches, whose values have got other inputs: makes the order anew. */
void graph_reorder(struct graph *graph);

static inline const struct shape *shape_of(const struct value *value)
{
	static const struct shape failed = { 4, { 1, 1, 1, 1, 1, 1, 1, 1 } };

	return value ? &value->tensor.shape : &failed;
}

static inline int rank_of(const struct value *value)
{
	return shape_of(value)->rank;
}

/* A negative @axis counts from the end. Before the first there are ones, as in broadcasting. */
static inline s64 dim_of(const struct value *value, int axis)
{
	axis += axis < 0 ? rank_of(value) : 0;
	return axis < 0 ? 1 : shape_of(value)->dim[axis];
}

static inline u32 dtype_of(const struct value *value)
{
	return value ? value->tensor.dtype : VNEURON_DTYPE_FLOAT32;
}

static inline bool is_real(const struct value *value)
{
	return vneuron_dtype_is_float(dtype_of(value));
}

static inline bool has_halves(const struct value *value)
{
	return vneuron_dtype_size(dtype_of(value)) == sizeof(u16);
}

static inline bool is_constant(const struct value *value)
{
	return value && value->kind == VALUE_CONSTANT;
}

static inline bool is_function(const struct value *value, u32 function)
{
	return value->kind == VALUE_ELEMENTWISE && value->function == function;
}

static inline int channel_axis(const struct value *product)
{
	return product->kind == VALUE_CONV ? 1 : rank_of(product) - 1;
}

static inline s64 window_reach(const struct vneuron_window *window)
{
	return (window->size - 1LL) * window->dilation + 1;
}

static inline bool is_byte_product(const struct value *value)
{
	return value->flags == VNEURON_DOT_BYTES;
}

/* Whether it is a convolution that the chip's DEPTHWISE takes. */
static inline bool is_depthwise(const struct value *value)
{
	return value->kind == VALUE_CONV && !is_byte_product(value) &&
	       dim_of(value, 1) == value->groups && dim_of(value->in[IN_RIGHT], 1) == 1 &&
	       shape_span(shape_of(value->in[IN_RIGHT]), 2, 4) <= VNEURON_MAX_DEPTHWISE_TAPS;
}

/* Sets each value's uses and consumer. It has no use unless an output, a store or a mark needs it. */
void count_uses(struct graph *graph);

#endif
