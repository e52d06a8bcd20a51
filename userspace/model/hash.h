/* SPDX-License-Identifier: MIT */
/* xxHash, on the host's widest vectors where the library was built for that. */
#ifndef VN_MODEL_HASH_H
#define VN_MODEL_HASH_H

#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#endif
