/* SPDX-License-Identifier: MIT */
/* ONNX's messages, as protoc-c gives them. */
#ifndef VN_ONNX_PROTO_H
#define VN_ONNX_PROTO_H

#include <string.h>

#include "compiler/graph/graph.h"
#include "schema.pb-c.h"

/* An absent string reads as empty. */
static inline const char *text_of(const char *field)
{
	return field ?: "";
}

/* NULL if the model leaves even the rank open. */
static inline const Onnx__Shape *declared_shape(const Onnx__Port *port)
{
	return port->type && port->type->tensor ? port->type->tensor->shape : NULL;
}

static inline Onnx__Attribute *find_attribute(Onnx__Attribute *const *attributes, size_t count,
					      const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(text_of(attributes[i]->name), name))
			return attributes[i];
	return NULL;
}

static inline const Onnx__Attribute *node_attribute(const Onnx__Node *node, const char *name)
{
	return find_attribute(node->attributes, node->n_attributes, name);
}

#endif
