/* SPDX-License-Identifier: MIT */
#ifndef VN_DECODER_BAND_H
#define VN_DECODER_BAND_H

#include "compiler/graph/graph.h"

/* Masks that have been read, as most layers have the same. */
struct known_mask;

/* The keys that @attention's queries see, by its band and its mask. Fails for any other bias. */
struct band find_band(struct graph *graph, const struct value *attention,
		      struct known_mask **known);

#endif
