// SPDX-License-Identifier: MIT
/* Normalisations and softmax, and the losses that are built on them. */
#include "compiler/onnx/node.h"

static struct value *per_channel(struct graph *g, struct value *vector, const struct value *x)
{
	return along_axis(g, vector, 1, rank_of(x));
}

static struct value *scale_channels(struct graph *g, struct value *x, struct value *gain,
				    struct value *bias)
{
	x = apply_onto(g, VNEURON_FN_MUL, x, per_channel(g, gain, x));
	return apply_onto(g, VNEURON_FN_ADD, x, per_channel(g, bias, x));
}

/* Takes the batch's own statistics in the place of the given ones, and moves those towards them. */
static void learn_statistics(struct node *node, float momentum)
{
	struct graph *g = node->graph;
	struct value *x = node->in[0], *statistic[2];
	u32 others = BIT(rank_of(x)) - 1 - BIT(1);

	if (!require_rank(node, x, 2, MAX_RANK))
		return;
	statistic[0] = build_mean(g, x, others);
	statistic[1] = build_mean(g, magnitude_to(g, subtract(g, x, statistic[0]), 2), others);
	for (int i = 0; i < 2; i++) {
		statistic[i] = build_reshape(g, statistic[i], SHAPE(dim_of(x, 1)));
		node->out[1 + i] = add(g, times(g, node->in[3 + i], momentum),
				       times(g, statistic[i], 1 - momentum));
		node->in[3 + i] = statistic[i];
	}
}

/* Before opset 14, only further outputs tell of training, and those are refused. */
static struct value *batch_norm(struct node *node)
{
	float momentum = real_attribute(node, "momentum", 0.9f);
	struct value *gain, *bias, *x = node->in[0];
	struct graph *g = node->graph;

	attribute(node, "is_test");
	attribute(node, "spatial");
	if (integer_attribute(node, "training_mode", 0))
		learn_statistics(node, momentum);
	gain = plus(g, node->in[4], real_attribute(node, "epsilon", 1e-5f));
	gain = divide(g, node->in[1], square_root(g, gain));
	bias = subtract(g, node->in[2], multiply(g, node->in[3], gain));
	/* Old models may have statistics for each pixel. */
	if (rank_of(gain) > 1 && rank_of(gain) == rank_of(x) - 1)
		return apply_onto(g, VNEURON_FN_ADD, apply_onto(g, VNEURON_FN_MUL, x, gain), bias);
	return scale_channels(g, x, gain, bias);
}

/* Normalises over all the axes from @first on. */
static struct value *normalize_from(struct graph *g, u32 norm, struct value *x, int first,
				    float epsilon)
{
	return build_reshape(g,
			     build_normalize(g, norm, merge_axes(g, x, first, rank_of(x)), epsilon),
			     *shape_of(x));
}

/* The statistics are always kept in float32, the most that stash_type can ask for. */
static float read_epsilon(struct node *node)
{
	attribute(node, "stash_type");
	return real_attribute(node, "epsilon", 1e-5f);
}

static u32 axes_from(const struct value *x, int first)
{
	return BIT(rank_of(x)) - BIT(first);
}

static struct value *inverse_rms(struct graph *g, struct value *x, u32 axes, float epsilon)
{
	return reciprocal(g,
			  square_root(g, plus(g, build_mean(g, multiply(g, x, x), axes), epsilon)));
}

static struct value *layer_norm(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = as_float32(g, node->in[0]), *bias = optional_input(node, 2), *y;
	int first = axis_attribute(node, -1);
	float epsilon = read_epsilon(node);

	if (node->proto->n_outputs > 1) {
		node->out[1] = build_mean(g, x, axes_from(x, first));
		node->out[2] = inverse_rms(g, subtract(g, x, node->out[1]), axes_from(x, first),
					   epsilon);
	}
	y = normalize_from(g, VNEURON_NORM_LAYER, x, first, epsilon);
	y = apply_onto(g, VNEURON_FN_MUL, y, as_float32(g, node->in[1]));
	if (bias)
		y = apply_onto(g, VNEURON_FN_ADD, y, as_float32(g, bias));
	return build_cast(g, y, dtype_of(node->in[0]));
}

static struct value *rms_norm(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = as_float32(g, node->in[0]), *gain = node->in[1];

	x = normalize_from(g, VNEURON_NORM_RMS, x, axis_attribute(node, -1), read_epsilon(node));
	return build_cast(g, apply_onto(g, VNEURON_FN_MUL, x, as_float32(g, gain)), dtype_of(gain));
}

/* The variant is the norm. After the input come the skip, the gain, and the optional rest. */
static struct value *skip_norm(struct node *node)
{
	bool centres = node->variant == VNEURON_NORM_LAYER;
	struct value *offset = centres ? optional_input(node, 3) : NULL,
		     *bias = optional_input(node, 3 + centres);
	struct graph *g = node->graph;
	struct value *x = apply_onto(g, VNEURON_FN_ADD, node->in[0], node->in[1]);

	if (!require_rank(node, x, 1, MAX_RANK))
		return NULL;
	node->out[3] = plus_optional(g, x, bias);
	x = build_normalize(g, node->variant, node->out[3],
			    real_attribute(node, "epsilon", 1e-12f));
	x = apply_onto(g, VNEURON_FN_MUL, x, node->in[2]);
	return plus_optional(g, x, offset);
}

static struct value *instance_norm(struct node *node)
{
	struct graph *g = node->graph;

	if (!require_rank(node, node->in[0], 2, MAX_RANK))
		return NULL;
	return scale_channels(
		g, normalize_from(g, VNEURON_NORM_LAYER, node->in[0], 2, read_epsilon(node)),
		node->in[1], node->in[2]);
}

static struct value *group_norm(struct node *node)
{
	s64 groups = integer_attribute(node, "num_groups", integer_attribute(node, "groups", 0));
	struct value *x = node->in[0], *y;
	struct graph *g = node->graph;

	if (!require_rank(node, x, 2, MAX_RANK) || groups < 1 || dim_of(x, 1) % groups)
		return graph_invalid(g, "%lld channels make no %lld groups", dim_of(x, 1), groups);
	y = regroup(g, x, 1, 2, SHAPE(groups, dim_of(x, 1) / groups));
	y = normalize_from(g, VNEURON_NORM_LAYER, y, 2, read_epsilon(node));
	/* Until opset 21, the scale and the bias were for each group. */
	if (node->opset < 21)
		return build_reshape(g, scale_channels(g, y, node->in[1], node->in[2]),
				     *shape_of(x));
	return scale_channels(g, build_reshape(g, y, *shape_of(x)), node->in[1], node->in[2]);
}

static struct value *mean_variance_norm(struct node *node)
{
	struct list axes = list_attribute(node, "axes");
	struct value *x = node->in[0], *deviation;
	struct graph *g = node->graph;
	u32 mask;

	if (!axes.given)
		axes = (struct list){ true, 3, { 0, 2, 3 } };
	if (node->opset < 9 && integer_attribute(node, "across_channels", 0))
		axes.count = 0;
	mask = axes.count ? axis_mask(node, &axes, rank_of(x)) : axes_from(x, 0);
	x = subtract(g, x, build_mean(g, x, mask));
	if (node->opset < 9 && !integer_attribute(node, "normalize_variance", 1))
		return x;
	deviation = square_root(g, build_mean(g, multiply(g, x, x), mask));
	return divide(g, x, plus(g, deviation, real_attribute(node, "epsilon", 1e-9f)));
}

static struct value *unit_norm(struct node *node)
{
	s64 p = integer_attribute(node, "p", 2);
	struct value *x = node->in[0], *norm;
	struct graph *g = node->graph;

	norm = root_of(g,
		       build_reduce(g, VNEURON_FN_ADD, magnitude_to(g, x, p),
				    BIT(axis_attribute(node, -1))),
		       p);
	return divide(g, x, build_select(g, is_false(g, norm), like(g, x, 1), norm));
}

static struct value *softmax_along(struct graph *g, u32 norm, struct value *x, int axis)
{
	int last = rank_of(x) - 1;

	return build_swap_axes(g, build_normalize(g, norm, build_swap_axes(g, x, axis, last), 0),
			       axis, last);
}

static struct value *softmax(struct node *node)
{
	if (node->opset < 13)
		return normalize_from(node->graph, node->variant, node->in[0],
				      axis_attribute(node, 1), 0);
	return softmax_along(node->graph, node->variant, node->in[0], axis_attribute(node, -1));
}

static struct value *likelihood_loss(struct node *node, struct value *scores)
{
	enum {
		MEAN,
		SUM,
		NONE
	} reduction = choice_attribute(node, "reduction", CHOICES("mean", "sum", "none"));
	struct graph *g = node->graph;
	struct value *targets = as_int64(g, node->in[1]), *classes = optional_input(node, 2);
	struct value *ignored = constant_scalar(g, VNEURON_DTYPE_BOOL, 0),
		     *zero = like(g, scores, 0);
	struct value *weights, *losses;

	if (!require_rank(node, targets, 1, MAX_RANK) || !require_rank(node, scores, 2, MAX_RANK) ||
	    (classes && !require_rank(node, classes, 1, 1)))
		return NULL;
	if (attribute(node, "ignore_index"))
		ignored = equal(g, targets, integer(g, integer_attribute(node, "ignore_index", 0)));
	targets = build_select(g, ignored, integer(g, 0), targets);
	weights = classes ? build_gather(g, classes, targets, 0) :
			    build_filled(g, dtype_of(scores), *shape_of(targets), 1);
	losses = item_of(g, build_pick(g, scores, regroup(g, targets, 1, 1, SHAPE(1)), 1), 1, 0);
	losses = build_select(g, ignored, zero, negative(g, multiply(g, losses, weights)));
	if (reduction == NONE)
		return losses;

	losses = as_scalar(g, build_reduce(g, VNEURON_FN_ADD, losses, axes_from(losses, 0)));
	if (reduction == SUM)
		return losses;
	weights = build_select(g, ignored, zero, weights);
	return divide(g, losses,
		      as_scalar(g,
				build_reduce(g, VNEURON_FN_ADD, weights, axes_from(weights, 0))));
}

static struct value *negative_log_likelihood(struct node *node)
{
	return likelihood_loss(node, node->in[0]);
}

static struct value *cross_entropy(struct node *node)
{
	if (!require_rank(node, node->in[0], 2, MAX_RANK))
		return NULL;
	node->out[1] = softmax_along(node->graph, VNEURON_NORM_LOG_SOFTMAX, node->in[0], 1);
	return likelihood_loss(node, node->out[1]);
}

static struct value *dropout(struct node *node)
{
	const struct value *training = constant_input(node, 2), *ratio = optional_input(node, 1);
	float share = real_attribute(node, "ratio", 0.5f), mode = 0;
	struct value *x = node->in[0];

	attribute(node, "seed");
	if (node->opset < 7)
		mode = !integer_attribute(node, "is_test", 0);
	if (training && !is_scalar_constant(training, &mode))
		mode = 1;
	if (mode != 0 && ratio)
		is_scalar_constant(constant_input(node, 1), &share);
	if (mode != 0 && share != 0)
		return graph_unsupported(
			node->graph, "it is set up for training; export the model in eval mode");
	node->out[1] = build_filled(node->graph,
				    node->opset < 10 ? dtype_of(x) : VNEURON_DTYPE_BOOL,
				    *shape_of(x), 1);
	return x;
}

const struct onnx_operator normalization_operators[] = {
	{ "BatchNormalization", batch_norm, 5, 5, .widens = true },
	{ "Dropout", dropout, 1, 3 },
	{ "GroupNormalization", group_norm, 3, 3, .widens = true },
	{ "InstanceNormalization", instance_norm, 3, 3, .widens = true },
	{ "LayerNormalization", layer_norm, 2, 3 },
	{ "LogSoftmax", softmax, 1, 1, VNEURON_NORM_LOG_SOFTMAX, .widens = true },
	{ "LpNormalization", unit_norm, 1, 1, .widens = true },
	{ "MeanVarianceNormalization", mean_variance_norm, 1, 1, .widens = true },
	{ "NegativeLogLikelihoodLoss", negative_log_likelihood, 2, 3, .widens = true },
	{ "RMSNormalization", rms_norm, 2, 2 },
	{ "Softmax", softmax, 1, 1, VNEURON_NORM_SOFTMAX, .widens = true },
	{ "SoftmaxCrossEntropyLoss", cross_entropy, 2, 3, .widens = true },
	{ "SimplifiedLayerNormalization", rms_norm, 2, 2 },
	{ "com.microsoft.SkipLayerNormalization", skip_norm, 3, 5, VNEURON_NORM_LAYER,
	  .widens = true },
	{ "com.microsoft.SkipSimplifiedLayerNormalization", skip_norm, 3, 4, VNEURON_NORM_RMS,
	  .widens = true },
	{},
};
