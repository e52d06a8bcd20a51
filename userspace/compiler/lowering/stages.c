// SPDX-License-Identifier: MIT
/* A pipeline is as fast as its slowest stage, so each gets an even share of the estimated time. */
#include "chip/ops/step.h"
#include "compiler/lowering/lowering.h"

/* Of a usual CPU, in the time that it takes to move a byte. */
#define FLOPS_IN_A_BYTE 4

static u64 cost_of(const struct instruction *code)
{
	static const u64 sizes[VNEURON_MAX_SLOTS] = { [0 ... VNEURON_MAX_SLOTS - 1] = BIT_ULL(48) };
	struct vn_step step = {};
	u64 cost = 1;

	vn_step_prepare(&step, &code->insn, sizes, VNEURON_MAX_SLOTS);
	/* It may touch only a part of a storage, but hardly more than it writes or computes. */
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (code->storage[i])
			cost += min(code->storage[i]->size,
				    max(code->storage[0]->size, 2 * step.flops));
	return cost + step.flops / FLOPS_IN_A_BYTE;
}

/* Notes the stretch of the scratch with all that @rest reads from before it. */
static void find_luggage(struct vneff_step *pass, const struct instruction *rest)
{
	u64 start = UINT64_MAX, end = 0;

	for (const struct instruction *code = rest; code; code = code->next) {
		for (int i = 0; i < OPERAND_COUNT; i++) {
			const struct storage *storage = code->storage[i];

			if (!storage || storage->kind != STORAGE_SCRATCH ||
			    storage->first_use->position >= rest->position)
				continue;
			start = min(start, storage->offset);
			end = max(end, storage->offset + storage->size);
		}
	}
	pass->where = end ? start : 0;
	pass->pass.size = end - pass->where;
}

static void check_pipeline(struct graph *graph)
{
	bool has_marks = false;

	for (const struct instruction *code = graph->code; code; code = code->next)
		has_marks |= code->mark != MARK_NONE;
	if (has_marks)
		graph_unsupported(
			graph, "a pipeline cannot branch, loop or have collectives; drop --cores");
}

void cut_into_stages(struct graph *graph)
{
	struct instruction **link = &graph->code;
	u64 left = 0;

	if (graph->err || graph->options->cores <= 1)
		return;
	check_pipeline(graph);
	for (const struct instruction *code = graph->code; code && !graph->err; code = code->next)
		left += cost_of(code);
	for (u32 stages = graph->options->cores; stages > 1 && !graph->err; stages--) {
		struct instruction *mark = graph_alloc(graph, 1, sizeof(*mark));
		struct vneff_step *pass = graph_alloc(graph, 1, sizeof(*pass));
		u64 taken = 0;

		if (!mark || !pass)
			return;
		/* An instruction goes to the stage that has more than half of it. */
		for (; *link && (!taken || taken + cost_of(*link) / 2 <= left / stages);
		     link = &(*link)->next)
			taken += cost_of(*link);
		left -= taken;
		pass->kind = VNEFF_STEP_PASS;
		find_luggage(pass, *link);
		*mark = (struct instruction){ MARK_PASS, .pass = pass, .next = *link };
		*link = mark;
		link = &mark->next;
	}
}
