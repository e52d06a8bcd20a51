// SPDX-License-Identifier: MIT
#include "chip/ops/walk.h"

/* A tile cannot be shared or set aside, so a very deep one is made narrower. */
#define MAX_TILE_ELEMENTS (1U << 25)

void vn_walk_plan(struct vn_step *step, u32 axes, u64 weight)
{
	step->tile_rows = DIV_ROUND_UP(VN_TILE_ELEMENTS, weight);
	step->tiles = DIV_ROUND_UP(vn_volume(step->insn, axes), step->tile_rows);
}

void vn_walk_plan_folds(struct vn_step *step, u32 abreast)
{
	const struct vneuron_instruction *insn = step->insn;
	u32 depth = insn->dim[insn->rank - 1];

	abreast = min(abreast, MAX_TILE_ELEMENTS / depth);
	vn_walk_plan(step, insn->rank - 1, min(depth, VN_TILE_ELEMENTS / abreast));
	step->flops = vn_volume(insn, insn->rank);
}

void vn_walk_start(struct vn_walk *walk, const struct vn_step *step, u32 axes, u64 tile)
{
	u64 point = tile * step->tile_rows;

	*walk = (struct vn_walk){
		.dim = step->insn->dim,
		.axes = axes,
		.left = min_t(u64, step->tile_rows, vn_volume(step->insn, axes) - point),
	};
	for (u32 axis = axes; axis-- && point;) {
		walk->index[axis] = point % walk->dim[axis];
		point /= walk->dim[axis];
	}
}

bool vn_walk_next(struct vn_walk *walk, u32 longest)
{
	u32 room = 1;

	if (!walk->left)
		return false;

	if (walk->axes) {
		u32 last = walk->axes - 1;

		if (walk->last_row)
			walk->index[last - 1] += walk->last_row;
		walk->last_row = 0;
		walk->index[last] += walk->run;
		for (u32 axis = last; axis && walk->index[axis] == walk->dim[axis]; axis--) {
			walk->index[axis] = 0;
			walk->index[axis - 1]++;
		}
		room = walk->dim[last] - walk->index[last];
	}
	walk->run = min(min(room, longest), walk->left);
	walk->left -= walk->run;
	return true;
}

bool vn_walk_next_rows(struct vn_walk *walk, u32 most)
{
	u32 axis = walk->axes - 2;

	if (!vn_walk_next(walk, VN_CHUNK))
		return false;
	if (walk->axes >= 2 && walk->run == walk->dim[axis + 1] && 2 * walk->run <= most) {
		walk->last_row = min(min(walk->left, most - walk->run) / walk->run,
				     walk->dim[axis] - 1 - walk->index[axis]);
		walk->left -= walk->last_row * walk->run;
	}
	return true;
}
