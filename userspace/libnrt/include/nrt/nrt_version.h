/* SPDX-License-Identifier: MIT */
/* The library's version. */
#ifndef VNEURON_NRT_VERSION_H
#define VNEURON_NRT_VERSION_H

#include <stddef.h>
#include <stdint.h>

#include "nrt_status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RT_VERSION_DETAIL_LEN 128
#define GIT_HASH_LEN 64

/* The numbers are those of the AWS release whose interface this is. */
typedef struct nrt_version {
	uint64_t rt_major;
	uint64_t rt_minor;
	uint64_t rt_patch;
	uint64_t rt_maintenance;
	char rt_detail[RT_VERSION_DETAIL_LEN]; /* names vneuron and its own version */
	char git_hash[GIT_HASH_LEN];	       /* empty */
} nrt_version_t;

/* Writes at most @size bytes. Allowed at any time. */
NRT_STATUS nrt_get_version(nrt_version_t *version, size_t size);

#ifdef __cplusplus
}
#endif

#endif
