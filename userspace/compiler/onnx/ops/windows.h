/* SPDX-License-Identifier: MIT */
/* The geometry that convolutions and pools share, over the axes after [N, C]. */
#ifndef VN_ONNX_WINDOWS_H
#define VN_ONNX_WINDOWS_H

#include "compiler/onnx/node.h"

#define MAX_WINDOW_RANK 3

enum auto_pad { PAD_AS_GIVEN, PAD_NONE, PAD_SAME_UPPER, PAD_SAME_LOWER };

struct windows {
	int rank;
	enum auto_pad auto_pad;
	struct slide slide[MAX_WINDOW_RANK];
	s64 pad_after[MAX_WINDOW_RANK];
};

/* Along an axis that no window moves on. */
static inline struct slide no_slide(s64 size)
{
	return (struct slide){ { size, 1, 1, 1, 0 }, size };
}

/* An item of a list of @count, which is @least where the list is not given. */
s64 window_item(struct node *node, const struct list *list, int count, int index, s64 least);
/* The attributes as they are, for windows of @sizes over input 0. */
struct windows read_windows(struct node *node, const struct list *sizes);
/* Settles the pads, and counts the outputs. */
void fit_windows(struct node *node, struct windows *windows, bool round_up);
/* What tap @tap of every window along spatial axis @axis falls on, or @fill outside @x. */
struct value *tap_of(struct graph *g, struct value *x, const struct windows *windows, int axis,
		     s64 tap, struct value *fill);

#endif
