// SPDX-License-Identifier: MIT
/* NumPy makes float64 and int64 unless told otherwise, so those two need not be the model's type. */
#include <math.h>
#include <string.h>

#include "tools/arrays.h"
#include "program/command.h"

/* A long double holds every value of both. */
static long double element_of(const struct npy *array, size_t index)
{
	return *array->type == 'f' ? (long double)((const double *)array->data)[index] :
				     (long double)((const s64 *)array->data)[index];
}

static bool is_integer_of(long double number, u32 dtype)
{
	long double values =
		ldexpl(1, dtype == VNEURON_DTYPE_BOOL ? 1 : 8 * (int)vneuron_dtype_size(dtype));
	long double low = dtype == VNEURON_DTYPE_BOOL || dtype == VNEURON_DTYPE_UINT8 ? 0 :
											-values / 2;

	return number >= low && number < low + values && number == floorl(number);
}

/* Reals may be rounded, though not to infinity. Integers must stay as they are. */
static bool store(void *element, u32 dtype, long double number, bool is_real)
{
	s64 integer;

	if (vneuron_dtype_is_float(dtype)) {
		vn_set_real(element, dtype, (float)number);
		return is_real ? !isfinite(number) || isfinite(vn_real_of(element, dtype)) :
				 vn_real_of(element, dtype) == number;
	}
	if (!is_integer_of(number, dtype))
		return false;
	integer = (s64)number;
	memcpy(element, &integer, vneuron_dtype_size(dtype));
	return true;
}

int array_convert(struct array *array, const char *input, u32 dtype)
{
	const char *wanted = npy_type_for(dtype);
	size_t size = vneuron_dtype_size(dtype);
	struct npy *npy = &array->npy;
	size_t count = npy->size / sizeof(u64);

	if (!strcmp(npy->type, wanted))
		return 0;
	if (strcmp(npy->type, "float64") != 0 && strcmp(npy->type, "int64") != 0)
		return vn_fail(-EINVAL,
			       "%s holds %s, and input '%s' needs %s; save array.astype(numpy.%s)",
			       array->path, npy->type, input, vn_dtype_name(dtype),
			       dtype == VNEURON_DTYPE_BFLOAT16 ? "float64" : wanted);

	/* In place: no type is wider. */
	for (size_t i = 0; i < count; i++) {
		long double number = element_of(npy, i);

		if (!store((char *)npy->data + i * size, dtype, number, *npy->type == 'f'))
			return vn_fail(
				-ERANGE,
				"%s holds %.19Lg, which would be lost in the %s of input '%s'; correct the array",
				array->path, number, vn_dtype_name(dtype), input);
	}
	vn_error_set("note: converted %s from %s to %s for input '%s'", array->path, npy->type,
		     vn_dtype_name(dtype), input);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, vn_error());
	snprintf(npy->type, sizeof(npy->type), "%s", wanted);
	npy->size = count * size;
	return 0;
}
