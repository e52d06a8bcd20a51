// SPDX-License-Identifier: MIT
#include "compiler/onnx/import.h"

#include "compiler/decoder/decoder.h"
#include "compiler/graph/control.h"
#include "compiler/onnx/cuts.h"
#include "compiler/onnx/decoder_ports.h"
#include "compiler/onnx/freezing.h"
#include "compiler/onnx/inputs.h"
#include "compiler/onnx/sequence.h"
#include "compiler/onnx/state.h"

static void check_port_name(struct graph *graph, const char *name)
{
	if (vn_is_part_port(name))
		graph_unsupported(
			graph,
			"the name '%s' is one of vneuron's own, which is not supported; choose another",
			name);
}

static void add_inputs(struct scope *scope, const Onnx__Graph *proto)
{
	struct graph *graph = scope->importer->graph;
	const Onnx__Port **inputs = graph_alloc(graph, proto->n_inputs, sizeof(void *));
	struct value **values = graph_alloc(graph, proto->n_inputs, sizeof(void *));
	u32 count = 0;

	/* Older exporters list the weights as inputs too. */
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++) {
		const char *name = text_of(proto->inputs[i]->name);

		if (!scope_has(scope, name) || frozen_input(graph, name))
			inputs[count++] = proto->inputs[i];
	}
	if (count + proto->n_outputs - graph->state_count > VNEFF_MAX_TENSORS)
		graph_unsupported(
			graph,
			"the model has %zu inputs and outputs, and the limit is %d; join some",
			count + proto->n_outputs - graph->state_count, VNEFF_MAX_TENSORS);
	graph->ports = graph_alloc(graph, VNEFF_MAX_TENSORS, sizeof(*graph->ports));

	import_inputs(&scope->importer->parser, proto, inputs, count, values);
	for (u32 i = 0; i < count && !graph->err; i++) {
		const char *name = text_of(inputs[i]->name);
		struct state_pair *state = state_of(graph, inputs[i]);

		check_port_name(graph, name);
		scope_add_input(scope, name, values[i]);
		if (state)
			state->input.value = values[i];
		else if (!is_constant(values[i]))
			graph->ports[graph->input_count++] = (struct port){ name, values[i] };
	}
	graph->port_count = graph->input_count;
}

static void add_outputs(struct scope *scope, const Onnx__Graph *proto)
{
	struct graph *graph = scope->importer->graph;

	if (!proto->n_outputs)
		graph_invalid(graph, "the model has no outputs");
	for (size_t i = 0; i < proto->n_outputs && !graph->err; i++) {
		const char *name = text_of(proto->outputs[i]->name);
		struct state_pair *state = state_of(graph, proto->outputs[i]);
		struct port port = { name, scope_value(scope, name) };

		check_port_name(graph, name);
		if (state && !is_sequence(port.value)) {
			state->output = port;
			check_state(graph, state);
		} else if (state) {
			graph_unsupported(
				graph,
				"'%s' is a sequence, which cannot be state; export with tensors",
				name);
		} else if (!is_sequence(port.value)) {
			add_output_port(graph, port);
		}
		for (s64 item = 0; is_sequence(port.value) && item < length_of(port.value); item++)
			add_output_port(graph,
					(struct port){ graph_printf(graph, "%s.%lld", name, item),
						       port.value->in[item] });
	}
	if (graph->port_count == graph->input_count && !graph->state_count)
		graph_unsupported(
			graph,
			"its outputs are empty sequences, which is not supported; export it with a tensor among them");
}

/* What contradicts itself has the same remedies, wherever it was found. */
static void advise_checking(struct importer *importer, const Onnx__Graph *proto)
{
	bool shapes = false, frozen = importer->graph->options->frozen_count;

	for (size_t i = 0; i < proto->n_inputs; i++)
		shapes |= has_open_shape(proto->inputs[i]);
	if (importer->operator_failed && importer->graph->decoder) {
		importer->graph->decoder->misfits = true;
		vn_error_append(
			"; lower --max-tokens if the model has fewer than %u positions, or export it again",
			importer->graph->options->max_tokens);
	} else if (importer->operator_failed && (shapes || frozen)) {
		vn_error_append("; check %s%s%s, or export the model again",
				shapes ? "the input shapes" : "", shapes && frozen ? " and " : "",
				frozen ? "the frozen values" : "");
	} else if (importer->operator_failed)
		vn_error_append("; export the model again");
	else
		vn_error_append(EXPORT_AGAIN);
}

void import_onnx(struct graph *graph)
{
	struct importer importer = { .graph = graph, .parser.graph = graph };
	const Onnx__Model *model = parse_model(&importer.parser);
	struct scope scope = { .importer = &importer };

	if (!model)
		return;
	scope.region = region_new(graph);
	scope.context.doubt = graph->options->findings && may_have_parts(graph) ? DOUBT_CUTS :
										  DOUBT_REFUSES;
	importer.library = index_functions(graph, model);
	check_operators(graph, &importer.library, model->graph);
	/* A model that only calls functions need name no version of the standard operators. */
	scope.opset = standard_opset(graph, model->opsets, model->n_opsets, model->n_functions > 0);
	if (!scope.opset)
		graph_invalid(
			graph,
			"the model names no opset, so it is truncated or damaged" EXPORT_AGAIN);
	if (graph->err) {
		list_lacks(&importer.parser, &importer.library, model);
		return;
	}

	scope_add_weights(&scope, model->graph);
	pair_states(&scope, model->graph);
	(graph->decoder ? add_decoder_inputs : add_inputs)(&scope, model->graph);
	scope_translate(&scope, model->graph->nodes, model->graph->n_nodes);
	if (!cut_parts(&scope, model->graph))
		(graph->decoder ? add_decoder_outputs : add_outputs)(&scope, model->graph);
	if (scope.region) {
		graph->first = scope.region->first;
		graph->last = scope.region->last;
	}
	/* Those that nothing has taken are about to be dead. */
	for (struct value *value = graph->first; value; value = value->next)
		value->as_real = value->as_unsigned = NULL;
	add_part_inputs(&importer);
	list_lacks(&importer.parser, &importer.library, model);
	if (graph->err == -EBADMSG)
		advise_checking(&importer, model->graph);
	if (graph->err == -ENODATA)
		advise_freezing(graph);
	else if (importer.failed_under && graph->err != -ENOMEM)
		advise_leaving_out(graph, importer.failed_under);
}

static struct vn_declared_output describe_output(const Onnx__Port *port)
{
	const Onnx__Container *sequence = port->type ? port->type->sequence : NULL;
	const Onnx__TensorType *tensor = port->type ? port->type->tensor : NULL;
	s64 type;

	if (sequence && sequence->item)
		tensor = sequence->item->tensor;
	type = tensor ? tensor->element_type : 0;
	return (struct vn_declared_output){ text_of(port->name), dtype_if_supported(type),
					    carried_name(type), sequence };
}

void describe_onnx(struct graph *graph, struct vn_interface *interface)
{
	struct importer importer = { .graph = graph, .parser.graph = graph };
	const Onnx__Model *model = parse_model(&importer.parser);
	struct scope scope = { .importer = &importer };
	const Onnx__Graph *proto;

	if (!model)
		return;
	proto = model->graph;
	interface->inputs = graph_alloc(graph, proto->n_inputs, sizeof(*interface->inputs));
	interface->outputs = graph_alloc(graph, proto->n_outputs, sizeof(*interface->outputs));
	scope_add_weights(&scope, proto);
	pair_states(&scope, proto);
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++) {
		struct vn_declared_input *input = &interface->inputs[interface->input_count++];
		const struct state_pair *state = state_of(graph, proto->inputs[i]);

		describe_input(proto->inputs[i], input);
		input->renewed_by = state ? state->output.name : NULL;
		input->has_default = scope_has(&scope, input->name);
	}
	for (size_t i = 0; i < proto->n_outputs && !graph->err; i++)
		if (!state_of(graph, proto->outputs[i]))
			interface->outputs[interface->output_count++] =
				describe_output(proto->outputs[i]);
}
