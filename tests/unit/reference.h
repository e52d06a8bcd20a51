/* SPDX-License-Identifier: MIT */
/* What the instruction set promises, in double precision and with libm. */
#ifndef VN_REFERENCE_H
#define VN_REFERENCE_H

#include "build.h"

/* A factor of a product with @flags. */
double reference_rounding(double x, u32 flags);
double reference_function(u32 function, double a, double b, double c);
/* The exact result, before it wraps to the width of a type. */
__int128 reference_integer(u32 function, __int128 a, __int128 b, __int128 c);
s64 wrap_to(u32 dtype, __int128 value);
/* Where a tap falls, or -1 outside the image. */
long reference_tap(const struct vneuron_window *window, long output, long tap);

#endif
