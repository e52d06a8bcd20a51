/* SPDX-License-Identifier: MIT */
/* A graph as text on standard output: the same for the same model, with no address in it. */
#ifndef VN_PRINT_H
#define VN_PRINT_H

#include "compiler/graph/graph.h"

/* Either may be called once for a graph. The first leaves out what nothing uses. */
void print_values(struct graph *graph);
void print_code(struct graph *graph);

/* What the two have in common. */
void print_quoted(const char *before, const char *name);
/* Starts a line at @depth, which a mark changes for the lines inside its region. */
void print_indent(int *depth, enum mark mark);
/* All of a mark but its flag. */
const char *mark_text(enum mark mark);
void print_band(struct band band);
void print_window(const struct vneuron_window window[2]);
/* Unless it has the value that goes without saying. */
void print_real(const char *name, float real, float usual);
/* Ends the line. */
void print_label(const char *label);

#endif
