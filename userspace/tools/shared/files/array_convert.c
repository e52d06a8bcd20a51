// SPDX-License-Identifier: MIT
/*
 * An array need not have the model's type if that is a wider one of its kind. Nor if it is float64
 * or int64, which NumPy makes unless told otherwise. Other integers are not taken for reals: they
 * are mostly pixels or samples that have yet to be scaled, or the bits of bfloat16.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/shared/files/arrays.h"
#include "tools/shared/command.h"
#include "tools/shared/failure.h"

#define TO(dtype) BIT(VNEURON_DTYPE_##dtype)

static const struct narrow_type {
	const char *type;
	size_t size;
	u32 real; /* its dtype, if it is a narrow real */
	bool is_signed;
	unsigned long widens_to;
} narrow_types[] = {
	{ "bool", 1, .widens_to = ~0UL },
	{ "int8", 1, .is_signed = true, .widens_to = TO(INT32) | TO(INT64) },
	{ "int16", 2, .is_signed = true, .widens_to = TO(INT32) | TO(INT64) },
	{ "int32", 4, .is_signed = true, .widens_to = TO(INT64) },
	{ "uint8", 1, .widens_to = TO(INT32) | TO(INT64) },
	{ "uint16", 2, .widens_to = TO(INT32) | TO(INT64) },
	{ "uint32", 4, .widens_to = TO(INT64) },
	{ "float16", 2, VNEURON_DTYPE_FLOAT16, .widens_to = TO(FLOAT32) },
	{ "bfloat16", 2, VNEURON_DTYPE_BFLOAT16, .widens_to = TO(FLOAT32) },
};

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

static const struct narrow_type *narrower_than(u32 dtype, const char *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(narrow_types); i++)
		if (!strcmp(narrow_types[i].type, type) && (narrow_types[i].widens_to & BIT(dtype)))
			return &narrow_types[i];
	return NULL;
}

static void widen_element(void *to, u32 dtype, const void *from, const struct narrow_type *type)
{
	s64 integer = 0, sign = 1LL << (8 * type->size - 1);

	if (type->real) {
		vn_set_real(to, dtype, vn_real_of(from, type->real));
		return;
	}
	memcpy(&integer, from, type->size);
	if (type->is_signed)
		integer = (integer ^ sign) - sign;
	if (vneuron_dtype_is_float(dtype))
		vn_set_real(to, dtype, (float)integer);
	else
		memcpy(to, &integer, vneuron_dtype_size(dtype));
}

static int widen(struct npy *npy, const struct narrow_type *type, u32 dtype)
{
	size_t size = vneuron_dtype_size(dtype), count = npy->size / type->size;
	char *wide = malloc(count * size + 1);

	if (!wide)
		return vn_out_of_memory();
	for (size_t i = 0; i < count; i++)
		widen_element(wide + i * size, dtype, (char *)npy->data + i * type->size, type);
	free(npy->file.data);
	npy->file = (struct vn_blob){ wide, count * size };
	npy->data = wide;
	npy->size = count * size;
	return 0;
}

static int refuse_value(const struct array *array, const char *input, u32 dtype, long double number)
{
	vn_error_set("holds %.19Lg, which would be lost in the %s of input '%s'; correct the array",
		     number, vn_dtype_name(dtype), input);
	failure_blame_array("constant_value", input, NULL);
	return vn_fail(-ERANGE, "%s %s", array->path, vn_error());
}

static int refuse_type(const struct array *array, const char *input, u32 dtype)
{
	const char *better = dtype == VNEURON_DTYPE_BFLOAT16 ? "float64" : npy_type_for(dtype);

	vn_error_set("holds %s, and input '%s' needs %s", array->npy.type, input,
		     vn_dtype_name(dtype));
	failure_blame_array("constant_type", input, better);
	return vn_fail(-EINVAL, "%s %s; save array.astype(numpy.%s)", array->path, vn_error(),
		       better);
}

/* In place: no type is wider. */
static int convert_default(struct array *array, const char *input, u32 dtype)
{
	struct npy *npy = &array->npy;
	size_t size = vneuron_dtype_size(dtype), count = npy->size / sizeof(u64);

	for (size_t i = 0; i < count; i++) {
		long double number = element_of(npy, i);

		if (!store((char *)npy->data + i * size, dtype, number, *npy->type == 'f'))
			return refuse_value(array, input, dtype, number);
	}
	npy->size = count * size;
	if (array->is_as_declared)
		return 0;
	vn_error_set("note: converted %s from %s to %s for input '%s'", array->path, npy->type,
		     vn_dtype_name(dtype), input);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, vn_error());
	return 0;
}

void array_find_declaration(struct array *array, const struct vn_interface *interface)
{
	for (const struct vn_declared_input *input = interface->inputs;
	     input < interface->inputs + interface->input_count; input++)
		array->is_as_declared |= input->stands_for &&
					 !strcmp(input->stands_for, array->npy.type) &&
					 (!array->name || !strcmp(array->name, input->name));
}

int array_as_declared(struct array_to_save *array, const char *type)
{
	size_t from = array->element_size, count = array->size / from;
	size_t size = strtoul(type + strcspn(type, "123456789"), NULL, 10) / 8;
	char *data = malloc(count * size + 1);

	for (size_t i = 0; data && i < count; i++) {
		const void *element = (const char *)array->data + i * from;

		memcpy(data + i * size,
		       *type == 'f' ? &(double){ *(const float *)element } : element, size);
	}
	*array = (struct array_to_save){ array->port, data, type, size, count * size };
	return data ? 0 : vn_out_of_memory();
}

int array_convert(struct array *array, const char *input, u32 dtype)
{
	struct npy *npy = &array->npy;
	const struct narrow_type *narrow = narrower_than(dtype, npy->type);
	const char *wanted = npy_type_for(dtype);
	int err;

	if (!strcmp(npy->type, wanted) || !strcmp(npy->type, vn_dtype_name(dtype)))
		return 0;
	if (array->is_as_declared && !strcmp(npy->type, "uint64"))
		err = 0;
	else if (narrow)
		err = widen(npy, narrow, dtype);
	else if (!strcmp(npy->type, "float64") || !strcmp(npy->type, "int64"))
		err = convert_default(array, input, dtype);
	else
		err = refuse_type(array, input, dtype);
	if (!err)
		snprintf(npy->type, sizeof(npy->type), "%s", wanted);
	return err;
}
