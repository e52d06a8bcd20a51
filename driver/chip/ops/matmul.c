// SPDX-License-Identifier: MIT
#include "chip/ops/product.h"

/* The narrowest tile that repays copying its left matrix. */
#define GATHER_COLUMNS 256U

enum { DIM_OUTER, DIM_INNER, DIM_ROWS, DIM_COLUMNS, DIM_DEPTH, MATMUL_RANK };
/* The axes of an operand. */
enum { AXIS_OUTER, AXIS_INNER, AXIS_DOWN, AXIS_ACROSS, OPERAND_RANK };

static void matmul_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	u32 packed = VN_FLOAT32 | VN_PACKED;
	const u32 *dim = insn->dim;

	verifier->flags_taken = VN_ROUNDINGS | (insn->src[RIGHT].layout == VNEURON_LAYOUT_BLOCKS)
						       << VNEURON_ROUND_TO_BYTES;
	vn_product_verify_epilogue(verifier, true);
	vn_require(verifier, dim[DIM_DEPTH] <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, packed, OPERAND_RANK);
	vn_verify_shaped(verifier, &insn->src[LEFT],
			 vn_is_narrow(&insn->src[RIGHT]) ? packed : VN_FLOAT32, dim[DIM_OUTER],
			 dim[DIM_INNER], dim[DIM_ROWS], dim[DIM_DEPTH]);
	vn_verify_shaped(verifier, &insn->src[RIGHT],
			 VN_FLOAT32 | VN_OR_PANELS | VN_OR(VNEURON_LAYOUT_BLOCKS), dim[DIM_OUTER],
			 dim[DIM_INNER], dim[DIM_DEPTH], dim[DIM_COLUMNS]);
	vn_verify_shaped(verifier, &insn->src[BIAS], packed | VN_OPTIONAL, dim[DIM_COLUMNS]);
	vn_verify_leading(verifier, &insn->src[RESIDUAL], packed | VN_OPTIONAL, OPERAND_RANK);
}

static struct vn_product_shape shape_of(const struct vneuron_instruction *insn)
{
	return (struct vn_product_shape){
		.batches = vn_volume(insn, DIM_ROWS),
		.rows = insn->dim[DIM_ROWS],
		.columns = insn->dim[DIM_COLUMNS],
		.segments = 1,
		.length = insn->dim[DIM_DEPTH],
		.right = &insn->src[RIGHT],
	};
}

static bool left_is_packed(const struct vneuron_instruction *insn)
{
	return insn->src[LEFT].stride[AXIS_ACROSS] == 1;
}

static void matmul_plan(struct vn_step *step)
{
	struct vn_product_shape shape = shape_of(step->insn);
	/* Or the deepest tile would hold its thread for twice as long. */
	u32 wide = shape.length > VNEURON_MAX_DEPTH / 2 ? GATHER_COLUMNS / 2 : GATHER_COLUMNS;

	vn_product_plan(step, shape, left_is_packed(step->insn) ? VN_NARROWEST_TILE : wide);
}

/* An element of one of the matrices in @operand, or NULL if that is absent. */
static float *element(const struct vn_product *product, const struct vn_worker *worker,
		      const struct vneuron_operand *operand, u64 batch, long down, long across)
{
	u32 inner = product->insn->dim[DIM_INNER];
	const s32 *stride = operand->stride;

	return vn_optional_element(worker, operand,
				   (long)(batch / inner) * stride[AXIS_OUTER] +
					   (long)(batch % inner) * stride[AXIS_INNER] +
					   down * stride[AXIS_DOWN] + across * stride[AXIS_ACROSS]);
}

static bool find_rows(const struct vn_product *product, struct vn_worker *worker,
		      const struct vn_block *block)
{
	const struct vneuron_operand *left = &product->insn->src[LEFT];
	const float *corner = element(product, worker, left, product->batch, (long)product->row,
				      block->offset);
	long down = left->stride[AXIS_DOWN], across = left->stride[AXIS_ACROSS];
	struct vn_product_scratch *scratch = worker->scratch;
	struct vn_pack pack = { .down = down, across, product->rows };
	u32 length = block->length;

	pack.pitch = ARRAY_SIZE(scratch->left[0]);
	for (long row = 0; row < product->rows; row++)
		scratch->starts[0][row] = across == 1 ? corner + row * down : scratch->left[row];
	for (u32 k = 0; across != 1 && k < length; k += VN_PANEL) {
		pack.panel = scratch->left[0] + k;
		pack.src = corner + k * across;
		pack.columns = min_t(u32, length - k, VN_PANEL);
		if (!vn_pack_panel(worker, &pack))
			return false;
	}
	return true;
}

static int matmul_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_operand *src = insn->src;
	struct vn_product product;
	u64 batch;
	long row;

	vn_product_locate(&product, step, worker, shape_of(insn), tile);
	batch = product.batch;
	row = (long)product.row;
	product.find_rows = find_rows;
	product.right = element(&product, worker, &src[RIGHT], batch, 0, 0);
	product.next_right = element(&product, worker, &src[RIGHT],
				     (batch + 1) % product.shape.batches, 0, 0);
	product.dst = element(&product, worker, &insn->dst, batch, row, product.column);
	product.dst_stride = insn->dst.stride[AXIS_DOWN];
	product.finish.bias = vn_optional_element(worker, &src[BIAS], product.column);
	product.finish.residual = element(&product, worker, &src[RESIDUAL], batch, row,
					  product.column);
	product.finish.residual_stride = src[RESIDUAL].stride[AXIS_DOWN];
	return vn_product_run(&product, worker);
}

VN_DEFINE_OP(matmul, matmul, MATMUL_RANK, sizeof(struct vneuron_epilogue));
