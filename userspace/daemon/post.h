/* SPDX-License-Identifier: MIT */
/* Inferences that are posted, and collected later by their cookies. */
#ifndef VN_RTD_POST_H
#define VN_RTD_POST_H

#include "rpc/peer.h"

#define MAX_COOKIES 2048 /* of one connection */

/* Its results go with its connection, or a client that died would leave them for ever. */
void post_forget(struct peer *poster);
bool post_has_results(void);

#endif
