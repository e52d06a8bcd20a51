/* SPDX-License-Identifier: MIT */
/* What a container gets with its units, in no protocol's terms. */
#ifndef VN_KUBERNETES_GRANT_H
#define VN_KUBERNETES_GRANT_H

#include "kubernetes/choose.h"
#include "kubernetes/stock.h"

/* Each is an object of strings. The keys are names or paths in the container. */
struct grant {
	json_t *variables;
	json_t *files;	 /* to be mounted read-only */
	json_t *folders; /* and to be written too */
	json_t *nodes;
};

/* -EBUSY if the node cannot give one of the units. The caller frees @grant, after a failure too. */
int grant_make(struct grant *grant, const struct node *node, const struct stock *stock,
	       enum resource resource, const struct units *units);
void grant_free(struct grant *grant);

#endif
