// SPDX-License-Identifier: MIT
#include "compiler/lowering/emit.h"

#include "chip/ops/step.h"
#include "compiler/graph/contents.h"

/* The chip pays for each run along the innermost loop, so a shorter one is moved outwards. */
#define SHORT_RUN 8
/* A line of the cache. */
#define TRANSPOSED_RUN 16LL

struct operand looped_operand(const struct tensor *tensor, int inner_rank)
{
	int loops = tensor->shape.rank - inner_rank;
	struct operand operand = {
		.storage = tensor->storage,
		.dtype = tensor->dtype,
		.looped = true,
		.offset = tensor->offset,
		.inner_rank = inner_rank,
	};

	for (int axis = 0; axis < loops; axis++)
		operand.loop_stride[axis] = tensor->stride[axis];
	/* An axis of one element has no stride to speak of, and 1 passes for packed. */
	for (int axis = 0; axis < inner_rank; axis++)
		operand.inner_stride[axis] = tensor->shape.dim[loops + axis] == 1 ?
						     1 :
						     tensor->stride[loops + axis];
	return operand;
}

struct operand inner_operand(const struct tensor *tensor)
{
	struct operand operand = looped_operand(tensor, tensor->shape.rank);

	operand.looped = false;
	return operand;
}

void sort_axes_by_stride(int *axes, int count, const s64 *stride)
{
	for (int sorted = 1; sorted < count; sorted++) {
		int axis = axes[sorted], place = sorted;

		for (; place && llabs(stride[axes[place - 1]]) < llabs(stride[axis]); place--)
			axes[place] = axes[place - 1];
		axes[place] = axis;
	}
}

/* Makes loop @from of @source the innermost of @nest. */
static void append_loop(struct nest *nest, const struct nest *source, int from)
{
	for (int i = 0; i < OPERAND_COUNT; i++)
		nest->operand[i].loop_stride[nest->loops.rank] =
			source->operand[i].loop_stride[from];
	shape_append(&nest->loops, source->loops.dim[from]);
}

/* Whether loop @from of @source just subdivides the innermost loop of @nest. */
static bool continues(const struct nest *nest, const struct nest *source, int from)
{
	s64 dim = source->loops.dim[from];

	if (!nest->loops.rank || shape_last(&nest->loops) * dim > VNEURON_MAX_DIM)
		return false;
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (nest->operand[i].loop_stride[nest->loops.rank - 1] !=
		    source->operand[i].loop_stride[from] * dim)
			return false;
	return true;
}

static void swap_loops(struct nest *nest, int a, int b)
{
	swap(nest->loops.dim[a], nest->loops.dim[b]);
	for (int i = 0; i < OPERAND_COUNT; i++)
		swap(nest->operand[i].loop_stride[a], nest->operand[i].loop_stride[b]);
}

/* Orders the loops as the destination lies in memory, and makes them as few as can be. */
static void simplify(struct nest *nest)
{
	struct nest source = *nest;
	int order[MAX_RANK], count = 0;

	for (int axis = 0; axis < source.loops.rank; axis++)
		if (source.loops.dim[axis] > 1)
			order[count++] = axis;
	sort_axes_by_stride(order, count, source.operand[0].loop_stride);

	nest->loops.rank = 0;
	for (int place = 0; place < count; place++) {
		s64 outer = continues(nest, &source, order[place]) ?
				    nest->loops.dim[--nest->loops.rank] :
				    1;

		append_loop(nest, &source, order[place]);
		nest->loops.dim[nest->loops.rank - 1] *= outer;
	}

	count = nest->loops.rank;
	if (nest->inner.rank || count < 2)
		return;
	/* The chip transposes the last two loops of a copy, where each side has one innermost. */
	for (int loop = 0; nest->insn.opcode == VNEURON_OP_COPY && loop < count - 1; loop++) {
		if (nest->operand[1].loop_stride[loop] == 1 &&
		    shape_last(&nest->loops) >= SHORT_RUN)
			swap_loops(nest, loop, count - 2);
	}
	if (nest->loops.dim[count - 1] < SHORT_RUN && nest->loops.dim[count - 2] >= SHORT_RUN)
		swap_loops(nest, count - 1, count - 2);
}

s32 narrow_stride(struct graph *graph, s64 stride)
{
	if (stride != (s32)stride)
		graph_unsupported(
			graph,
			"a tensor has over 2^31 elements between two of its rows; use smaller dimensions");
	return (s32)stride;
}

/* The instruction for the loops from @first on, after @padding loops of one turn. */
static struct instruction encode(struct graph *graph, const struct nest *nest, int first,
				 int padding)
{
	struct instruction code = { .insn = nest->insn, .label = graph->label };
	struct vneuron_instruction *insn = &code.insn;

	while (insn->rank < padding)
		insn->dim[insn->rank++] = 1;
	for (int axis = first; axis < nest->loops.rank; axis++)
		insn->dim[insn->rank++] = nest->loops.dim[axis];
	for (int axis = 0; axis < nest->inner.rank; axis++)
		insn->dim[insn->rank++] = min_t(s64, nest->inner.dim[axis], UINT32_MAX);

	for (int i = 0; i < OPERAND_COUNT; i++) {
		struct vneuron_operand *encoded = operand_at(insn, i);
		const struct operand *operand = &nest->operand[i];
		s32 *stride = encoded->stride + (operand->looped ? padding : 0);

		if (!operand->storage)
			continue;
		code.storage[i] = operand->storage;
		encoded->slot = i;
		encoded->dtype = operand->dtype;
		encoded->layout = operand->layout;
		encoded->blocks = operand->blocks;
		encoded->offset = operand->offset * vneuron_dtype_size(operand->dtype);
		for (int axis = first; operand->looped && axis < nest->loops.rank; axis++)
			*stride++ = narrow_stride(graph, operand->loop_stride[axis]);
		for (int axis = 0; axis < operand->inner_rank; axis++)
			*stride++ = narrow_stride(graph, operand->inner_stride[axis]);
	}
	return code;
}

/* With the device's own verifier, so that what it would refuse at load is refused here, by name. */
static bool verify(struct graph *graph, const struct instruction *code, struct vn_step *step)
{
	u64 sizes[OPERAND_COUNT] = {};
	enum vneuron_reject reject;

	for (int i = 0; i < OPERAND_COUNT; i++)
		sizes[i] = code->storage[i] ? code->storage[i]->size : 0;
	reject = vn_step_prepare(step, &code->insn, sizes, OPERAND_COUNT);
	if (reject == VNEURON_REJECT_SHAPE)
		graph_unsupported(graph,
				  "it is too large for the device, which folds at most %u elements "
				  "into one result; use smaller dimensions",
				  VNEURON_MAX_DEPTH);
	else if (reject)
		graph_unsupported(graph,
				  "the compiler made a faulty instruction (reason %d); please "
				  "report this, with the model",
				  reject);
	return !graph->err;
}

/* On the plain kernels, whose results are the same on every host. */
static void run_on_host(struct graph *graph, const struct instruction *code, u8 **slots)
{
	struct vn_worker worker = { .kernels = &vn_plain_kernels, .slots = slots };
	struct vn_step step;

	if (!graph->fold_scratch)
		graph->fold_scratch = graph_alloc(graph, VN_SCRATCH_SIZE, 1);
	worker.scratch = graph->fold_scratch;
	if (verify(graph, code, &step) && vn_step_run(&step, &worker, 0, step.tiles))
		graph_invalid(graph, "a constant index is outside an axis of size %u",
			      code->insn.param.gather.extent);
}

static void fold(struct graph *graph, const struct instruction *code, const struct vn_step *step)
{
	u8 opcode = code->insn.opcode;

	if (!graph_count_folding(graph, step->flops))
		return;
	for (int i = 1; i < OPERAND_COUNT; i++)
		code->storage[0]->is_weight |= code->storage[i] && code->storage[i]->is_weight;
	/* These can fail, which must be laid to the node at hand. */
	if (opcode == VNEURON_OP_GATHER || opcode == VNEURON_OP_SCATTER)
		contents_compute(graph, code, run_on_host);
	else
		contents_defer(graph, code, run_on_host);
}

static struct instruction *append(struct graph *graph, const struct instruction *code)
{
	struct instruction *kept;

	if (graph->instruction_count == VNEURON_MAX_INSTRUCTIONS)
		graph_unsupported(graph, "the model needs over %u instructions; split it",
				  VNEURON_MAX_INSTRUCTIONS);
	kept = graph_alloc(graph, 1, sizeof(*kept));
	if (!kept)
		return NULL;
	*kept = *code;
	kept->position = graph->instruction_count++;
	kept->region = graph->open_region;
	*(graph->code ? &graph->last_instruction->next : &graph->code) = kept;
	graph->last_instruction = kept;
	return kept;
}

void emit_mark(struct graph *graph, enum mark mark, const struct tensor *flag)
{
	struct instruction *code = append(graph,
					  &(struct instruction){ mark, .label = graph->label });

	if (!code)
		return;
	if (flag) {
		code->storage[1] = flag->storage;
		code->insn.src[0].offset = flag->offset;
	}
	if (mark == MARK_SKIP) {
		graph->open_region = code;
	} else {
		code->region->closer = code;
		graph->open_region = code->region->region;
	}
}

void emit_collective(struct graph *graph, const struct collective *collective,
		     const struct tensor *result, const struct tensor *source)
{
	append(graph, &(struct instruction){ MARK_COLLECTIVE, collective,
					     .storage = { result->storage, source->storage },
					     .label = graph->label });
}

static void emit_one(struct graph *graph, const struct nest *nest, int first, int padding)
{
	struct instruction code = encode(graph, nest, first, padding);
	struct vn_step step;

	if (graph->err || !verify(graph, &code, &step))
		return;
	if (nest->operand[0].storage->kind == STORAGE_CONSTANT)
		fold(graph, &code, &step);
	else
		append(graph, &code);
}

static void emit_turns(struct graph *graph, const struct nest *nest)
{
	int room = nest->fixed_loops ?: VNEURON_MAX_RANK - nest->inner.rank;
	int outer_loops = max(nest->loops.rank - room, 0);
	int padding = max((nest->fixed_loops ?: !nest->inner.rank) - nest->loops.rank, 0);

	for (s64 turn = 0; turn < shape_span(&nest->loops, 0, outer_loops) && !graph->err; turn++) {
		struct nest part = *nest;
		s64 rest = turn;

		for (int axis = outer_loops; axis--; rest /= nest->loops.dim[axis])
			for (int i = 0; i < OPERAND_COUNT; i++)
				part.operand[i].offset += rest % nest->loops.dim[axis] *
							  nest->operand[i].loop_stride[axis];
		emit_one(graph, &part, outer_loops, padding);
	}
}

/* Whether it is a copy whose last loop is too long for the chip to transpose it with the one before. */
static bool is_wide_transposition(const struct nest *nest)
{
	int last = nest->loops.rank - 1;

	return nest->insn.opcode == VNEURON_OP_COPY && last > 0 &&
	       nest->loops.rank < VNEURON_MAX_RANK &&
	       vneuron_dtype_size(nest->operand[0].dtype) == sizeof(u32) &&
	       nest->operand[0].loop_stride[last] == 1 &&
	       nest->operand[1].loop_stride[last - 1] == 1 &&
	       nest->loops.dim[last] > 4 * TRANSPOSED_RUN;
}

/* In bands of columns, and then whatever is left of those. */
static void emit_transposition(struct graph *graph, struct nest nest)
{
	int last = nest.loops.rank - 1;
	s64 bands = nest.loops.dim[last] / TRANSPOSED_RUN;
	struct nest rest = nest;

	append_loop(&nest, &rest, last);
	nest.loops.dim[last] = bands;
	nest.loops.dim[last + 1] = TRANSPOSED_RUN;
	for (int i = 0; i < 2; i++) {
		nest.operand[i].loop_stride[last] *= TRANSPOSED_RUN;
		rest.operand[i].offset += bands * nest.operand[i].loop_stride[last];
	}
	swap_loops(&nest, last - 1, last);
	emit_turns(graph, &nest);
	rest.loops.dim[last] %= TRANSPOSED_RUN;
	if (rest.loops.dim[last])
		emit_turns(graph, &rest);
}

void emit(struct graph *graph, struct nest *nest)
{
	if (graph->err || !shape_volume(&nest->loops) || !shape_volume(&nest->inner))
		return;
	simplify(nest);
	if (is_wide_transposition(nest))
		emit_transposition(graph, *nest);
	else
		emit_turns(graph, nest);
}
