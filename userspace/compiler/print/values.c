// SPDX-License-Identifier: MIT
#include "compiler/graph/constant.h"
#include "compiler/print/print.h"
#include "model/names.h"

#define MAX_SHOWN_ELEMENTS 8

static const char *const kinds[] = {
	[VALUE_RESHAPE] = "reshape",	 [VALUE_BITCAST] = "bitcast",
	[VALUE_VIEW] = "view",		 [VALUE_CONCAT] = "concat",
	[VALUE_GATHER] = "gather",	 [VALUE_PICK] = "pick",
	[VALUE_SCATTER] = "scatter",	 [VALUE_ELEMENTWISE] = "elementwise",
	[VALUE_REDUCE] = "reduce",	 [VALUE_NORMALIZE] = "normalize",
	[VALUE_MATMUL] = "matmul",	 [VALUE_CONV] = "conv",
	[VALUE_POOL] = "pool",		 [VALUE_VARIABLE] = "variable",
	[VALUE_ATTENTION] = "attention",
};

static void print_list(const char *before, const s64 *items, int count)
{
	printf("%s[", before);
	for (int i = 0; i < count; i++)
		printf("%s%lld", i ? "," : "", items[i]);
	putchar(']');
}

static void print_type(const struct value *value)
{
	print_list(vn_dtype_name(dtype_of(value)), shape_of(value)->dim, rank_of(value));
}

static void print_constant(const struct value *value)
{
	s64 count = shape_volume(shape_of(value));

	print_type(value);
	fputs(count > MAX_SHOWN_ELEMENTS ? "{..." : "{", stdout);
	for (s64 i = 0; count <= MAX_SHOWN_ELEMENTS && i < count; i++) {
		if (is_real(value))
			printf("%s%.9g", i ? "," : "", constant_real(value, i));
		else
			printf("%s%lld", i ? "," : "", constant_integer(value, i));
	}
	putchar('}');
}

static void print_operand(const char *before, const struct value *value)
{
	fputs(before, stdout);
	if (!value)
		putchar('-');
	else if (is_constant(value))
		print_constant(value);
	else
		printf("%%%u", value->number);
}

static void print_definition(struct value *value, u32 *count, const char *kind)
{
	value->number = (*count)++;
	printf("%%%u: ", value->number);
	print_type(value);
	printf(" = %s", kind);
}

static void print_map(const struct value *view)
{
	s64 from[MAX_RANK] = {};

	for (int axis = 0; axis < rank_of(view); axis++)
		from[axis] = view->map.from[axis];
	print_list(" axes=", from, rank_of(view));
	print_list(" steps=", view->map.step, rank_of(view));
	print_list(" starts=", view->map.start, rank_of(view->in[0]));
}

static void print_attributes(const struct value *value)
{
	enum value_kind kind = value->kind;

	if (kind == VALUE_VIEW)
		print_map(value);
	if (kind == VALUE_CONCAT || kind == VALUE_GATHER || kind == VALUE_PICK ||
	    kind == VALUE_SCATTER)
		printf(" axis=%d", value->axis);
	if (kind == VALUE_CONV || kind == VALUE_POOL)
		print_window(value->window);
	if (kind == VALUE_CONV)
		printf(" groups=%lld", value->groups);
	if (kind == VALUE_ATTENTION)
		print_band(value->band);
	if (kind == VALUE_CONV || kind == VALUE_MATMUL || kind == VALUE_ATTENTION)
		print_real("scale", value->scale, 1);
	print_real("alpha", value->alpha, 0);
	print_real("beta", value->beta, 0);
	if (value->exact)
		fputs(" exact", stdout);
}

static void print_computed(struct value *value, u32 *count)
{
	const char *function = value->kind == VALUE_NORMALIZE || value->kind == VALUE_ATTENTION ?
				       vn_norm_name(value->function) :
				       vn_function_name(value->function);
	int operands = value->in_count;

	print_definition(value, count,
			 value->collective ? vn_collective_name(value->collective->step.kind) :
					     kinds[value->kind]);
	printf("%s%s(", *function ? " " : "", function);
	while (operands && !value->in[operands - 1])
		operands--;
	for (int i = 0; i < operands; i++)
		print_operand(i ? ", " : "", value->in[i]);
	putchar(')');
	print_attributes(value);
}

static void print_value(struct value *value, u32 *count, int *depth)
{
	print_indent(depth, value->kind == VALUE_MARK ? value->function : MARK_NONE);
	if (value->kind == VALUE_MARK) {
		fputs(mark_text(value->function), stdout);
		if (value->in[0])
			print_operand("", value->in[0]);
	} else if (value->kind == VALUE_STORE) {
		for (int i = 0; i < value->in_count && value->in[i]; i += 2) {
			print_operand(i ? ", " : "store ", value->in[i]);
			print_operand(" <- ", value->in[i + 1]);
		}
	} else {
		print_computed(value, count);
	}
	print_label(value->label);
}

static void print_input(const char *kind, const struct port *port, u32 *count)
{
	print_definition(port->value, count, kind);
	print_quoted(" ", port->name);
	putchar('\n');
}

static void print_output(const char *kind, const char *name, const struct value *value)
{
	print_quoted(kind, name);
	print_operand(" <- ", value);
	putchar('\n');
}

void print_values(struct graph *graph)
{
	u32 count = 0;
	int depth = 0;

	for (u32 i = 0; i < graph->input_count; i++)
		print_input("input", &graph->ports[i], &count);
	for (u32 i = 0; i < graph->state_count; i++)
		print_input("state", &graph->states[i].input, &count);
	for (struct value *value = graph->first; value; value = value->next)
		if (value->uses)
			print_value(value, &count, &depth);
	for (u32 i = graph->input_count; i < graph->port_count; i++)
		print_output("output ", graph->ports[i].name, graph->ports[i].value);
	for (u32 i = 0; i < graph->state_count; i++)
		print_output("state ", graph->states[i].input.name, graph->states[i].output.value);
}
