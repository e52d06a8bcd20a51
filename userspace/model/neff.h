/* SPDX-License-Identifier: MIT */
/* Knows a NEFF from AWS's compiler well enough to say why it cannot run. */
#ifndef VN_NEFF_H
#define VN_NEFF_H

#include "common/util.h"

#define NEFF_HEADER_SIZE 1024

/* Of a file of @size bytes, it reads no more than that header. */
bool neff_recognise(const void *data, size_t size);
/* Returns -EPROTONOSUPPORT, with a message that names the recognised NEFF. */
int neff_refuse(const void *data);

#endif
