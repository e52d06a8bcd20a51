/* SPDX-License-Identifier: MIT */
/* Which units a container should get: what AWS's scheduler extension decides. */
#ifndef VN_KUBERNETES_CHOOSE_H
#define VN_KUBERNETES_CHOOSE_H

#include "kubernetes/node.h"

struct units {
	bool has[MAX_UNITS]; /* by id */
};

/*
 * The best @count of @available that the node can give, with all of @required among them.
 * With too few, it chooses none.
 */
void choose_units(const struct node *node, enum resource resource, const struct units *available,
		  const struct units *required, u32 count, struct units *chosen);

#endif
