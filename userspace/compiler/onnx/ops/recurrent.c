// SPDX-License-Identifier: MIT
/* RNN, GRU and LSTM, unrolled: a program has no loops. */
#include "compiler/onnx/ops/activation.h"

/* A variant is the number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };
enum { INPUT, WEIGHTS, RECURRENCE, BIASES, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };

struct state {
	struct value *hidden;
	struct value *cell;
};

/* One direction of a layer. */
struct layer {
	struct graph *g;
	s64 width;
	float clip;
	bool coupled;	     /* an LSTM forgets as much as it takes in */
	bool resets_product; /* a GRU resets after its product with the state, not before */
	struct activation activation[3];
	struct value *recurrence;	    /* [width, gates * width] */
	struct value *candidate_recurrence; /* a GRU's last gate, which is apart from the above */
	struct value *candidate_bias;
	struct value *peepholes;
};

static struct value *activated(const struct layer *layer, int which, struct value *x)
{
	const struct activation *activation = &layer->activation[which];

	/* The bounds are for the gates, and not for an LSTM's cell. */
	if (layer->clip > 0 && which < 2)
		x = build_clip(layer->g, x, -layer->clip, layer->clip);
	return activation->apply(layer->g, x, activation->parameter);
}

static struct value *gates_of(const struct layer *layer, struct value *all, s64 first, s64 count)
{
	return part_of(layer->g, all, rank_of(all) - 1, first * layer->width, count * layer->width);
}

static struct value *peeping(const struct layer *layer, struct value *sums, int gate,
			     struct value *cell)
{
	struct value *x = gates_of(layer, sums, gate, 1);

	if (layer->peepholes)
		x = add(layer->g, x,
			multiply(layer->g, cell, gates_of(layer, layer->peepholes, gate, 1)));
	return activated(layer, 0, x);
}

static struct state lstm_step(const struct layer *layer, struct value *sums, struct value *cell)
{
	struct graph *g = layer->g;
	struct value *in = peeping(layer, sums, 0, cell);
	struct value *kept = layer->coupled ? subtract(g, like(g, in, 1), in) :
					      peeping(layer, sums, 2, cell);

	cell = add(g, multiply(g, kept, cell),
		   multiply(g, in, activated(layer, 1, gates_of(layer, sums, 3, 1))));
	return (struct state){
		multiply(g, peeping(layer, sums, 1, cell), activated(layer, 2, cell)), cell
	};
}

static struct value *gru_step(const struct layer *layer, struct value *given, struct value *hidden)
{
	struct graph *g = layer->g;
	struct value *gates = activated(layer, 0,
					add(g, build_matmul(g, hidden, layer->recurrence),
					    gates_of(layer, given, 0, 2)));
	struct value *kept = gates_of(layer, gates, 0, 1), *reset = gates_of(layer, gates, 1, 1);
	struct value *x = layer->resets_product ? hidden : multiply(g, reset, hidden);

	x = add(g, build_matmul(g, x, layer->candidate_recurrence), layer->candidate_bias);
	if (layer->resets_product)
		x = multiply(g, reset, x);
	x = activated(layer, 1, add(g, x, gates_of(layer, given, 2, 1)));
	return add(g, x, multiply(g, kept, subtract(g, hidden, x)));
}

/* @given is what the input and the biases add to the gates. */
static struct state step(const struct layer *layer, u32 kind, struct value *given,
			 struct state state)
{
	struct value *sums;

	if (kind == GRU)
		return (struct state){ gru_step(layer, given, state.hidden), state.cell };
	sums = add(layer->g, build_matmul(layer->g, state.hidden, layer->recurrence), given);
	if (kind == LSTM)
		return lstm_step(layer, sums, state.cell);
	return (struct state){ activated(layer, 0, sums), state.cell };
}

/* The lists of parameters have an entry only for the activations that take one. */
static void read_activations(struct node *node, struct layer *layer, size_t direction)
{
	const Onnx__Attribute *names = attribute(node, "activations");
	const Onnx__Attribute *lists[] = { attribute(node, "activation_alpha"),
					   attribute(node, "activation_beta") };
	size_t each = node->variant == RNN ? 1 : node->variant - 1, used[2] = {};

	for (size_t i = 0; i < (direction + 1) * each; i++) {
		const char *usual = i % each || node->variant == RNN ? "Tanh" : "Sigmoid";
		const char *name = !names ? usual : i < names->n_texts ? names->texts[i] : "";
		const struct activation *found = find_activation(name);
		struct activation *chosen = &layer->activation[i % each];

		if (!found)
			graph_invalid(node->graph, "'%s' is no activation", name);
		*chosen = *(found ?: find_activation(usual));
		for (int p = 0; p < 2; p++)
			if (chosen->attribute[p] && lists[p] && used[p] < lists[p]->n_reals)
				chosen->parameter[p] = lists[p]->reals[used[p]++];
	}
}

/* One direction's part of an optional input of @shape, whose first axis is the directions. */
static struct value *share_of(struct node *node, size_t index, struct shape shape, s64 direction)
{
	struct value *x = optional_input(node, index);
	struct graph *g = node->graph;

	if (x && (index == FIRST_HIDDEN || index == FIRST_CELL) && rank_of(x) == 3)
		x = move_axis(g, x, integer_attribute(node, "layout", 0) != 0, 0);
	if (x && !shape_equal(shape_of(x), &shape))
		return graph_invalid(g, "its input '%s' is %s, and must be %s",
				     node->proto->inputs[index], shape_text(shape_of(x)).s,
				     shape_text(&shape).s);
	return item_of(g, x ?: build_filled(g, VNEURON_DTYPE_FLOAT32, shape, 0), 0, direction);
}

/* Completes @layer, and returns what the input gives the gates at every time. */
static struct value *prepare(struct node *node, struct layer *layer, struct value *x, s64 ways,
			     s64 way)
{
	s64 gates = node->variant, all = gates * layer->width;
	struct value *weights = share_of(node, WEIGHTS, SHAPE(ways, all, dim_of(x, 2)), way);
	struct value *biases = share_of(node, BIASES, SHAPE(ways, 2 * all), way);
	struct value *own = gates_of(layer, biases, gates, gates);
	struct graph *g = layer->g;

	read_activations(node, layer, way);
	layer->recurrence = build_swap_axes(
		g, share_of(node, RECURRENCE, SHAPE(ways, all, layer->width), way), 0, 1);
	if (optional_input(node, PEEPHOLES))
		layer->peepholes = share_of(node, PEEPHOLES, SHAPE(ways, 3 * layer->width), way);
	if (gates == GRU) {
		layer->candidate_recurrence = gates_of(layer, layer->recurrence, 2, 1);
		layer->recurrence = gates_of(layer, layer->recurrence, 0, 2);
		layer->candidate_bias = gates_of(layer, own, 2, 1);
		own = padded(g, own, 0, 0, -layer->width, like(g, own, 0));
		own = padded(g, own, 0, 0, layer->width, like(g, own, 0));
	}
	return add(g, build_matmul(g, x, build_swap_axes(g, weights, 0, 1)),
		   add(g, gates_of(layer, biases, 0, gates), own));
}

/* Returns the hidden states as [time, 1, batch, width], and leaves the last in @state. */
static struct value *unroll(struct node *node, const struct layer *layer, struct value *given,
			    struct state *state, bool backwards)
{
	struct value *lengths = optional_input(node, LENGTHS);
	s64 steps = dim_of(given, 0);
	struct graph *g = layer->g;
	struct value **outputs = graph_alloc_constant(g, steps, sizeof(void *));

	for (s64 i = 0; i < steps && !g->err; i++) {
		s64 time = backwards ? steps - 1 - i : i;
		struct state next = step(layer, node->variant, item_of(g, given, 0, time), *state);

		outputs[time] = next.hidden;
		if (lengths) {
			struct value *live = less(g, integer(g, time),
						  along_axis(g, as_int64(g, lengths), 0, 2));

			outputs[time] = build_select(g, live, next.hidden, like(g, given, 0));
			next.hidden = build_select(g, live, next.hidden, state->hidden);
			next.cell = build_select(g, live, next.cell, state->cell);
		}
		*state = next;
	}
	return regroup(g, build_concat(g, outputs, (int)steps, 0), 0, 1,
		       SHAPE(steps, 1, dim_of(given, 1)));
}

static struct value *recur(struct node *node)
{
	int direction = choice_attribute(node, "direction",
					 CHOICES("forward", "reverse", "bidirectional"));
	int ways = direction == 2 ? 2 : 1, batch_first = integer_attribute(node, "layout", 0) != 0;
	struct value *x = node->in[INPUT], *outputs[2], *hidden[2], *cells[2];
	struct graph *g = node->graph;
	struct layer layer = {
		.g = g,
		.clip = real_attribute(node, "clip", 0),
		.coupled = node->variant == LSTM && integer_attribute(node, "input_forget", 0),
		.resets_product = node->variant == GRU &&
				  integer_attribute(node, "linear_before_reset", 0),
	};

	attribute(node, "output_sequence");
	if (!require_rank(node, x, 3, 3) || !require_rank(node, node->in[RECURRENCE], 3, 3))
		return NULL;
	x = move_axis(g, x, batch_first, 0);
	layer.width = dim_of(node->in[RECURRENCE], 2);
	if (integer_attribute(node, "hidden_size", layer.width) != layer.width || !dim_of(x, 0))
		return graph_invalid(
			g, "its hidden_size does not fit its weights, or it has no steps");

	for (int way = 0; way < ways; way++) {
		struct shape states = SHAPE(ways, dim_of(x, 1), layer.width);
		struct value *given = prepare(node, &layer, x, ways, way);
		struct state state = { share_of(node, FIRST_HIDDEN, states, way),
				       share_of(node, FIRST_CELL, states, way) };

		outputs[way] = unroll(node, &layer, given, &state, way || direction == 1);
		hidden[way] = regroup(g, state.hidden, batch_first, batch_first, SHAPE(1));
		cells[way] = regroup(g, state.cell, batch_first, batch_first, SHAPE(1));
	}
	node->out[1] = build_concat(g, hidden, ways, batch_first);
	if (node->variant == LSTM)
		node->out[2] = build_concat(g, cells, ways, batch_first);
	return move_axis(g, build_concat(g, outputs, ways, 1), 2, batch_first ? 0 : 2);
}

const struct onnx_operator recurrent_operators[] = {
	{ "GRU", recur, 3, 6, GRU, .widens = true },
	{ "LSTM", recur, 3, 8, LSTM, .widens = true },
	{ "RNN", recur, 3, 6, RNN, .widens = true },
	{},
};
