// SPDX-License-Identifier: MIT
#include "tools/shared/files/npy.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE 6
#define HEADER_ALIGN 64
#define SAVE_AGAIN "; save it again with numpy.save()"

const char *npy_type_for(u32 dtype)
{
	return dtype == VNEURON_DTYPE_BFLOAT16 ? "uint16" : vn_dtype_name(dtype);
}

static int damaged(void)
{
	return vn_fail(-EBADMSG, "its .npy header is truncated or damaged" SAVE_AGAIN);
}

static int not_numbers(void)
{
	vn_error_set("it holds strings, records or objects");
	vn_error_start_advice();
	vn_error_append("; save an array of numbers");
	return -EINVAL;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

/* The header is a Python dictionary with three keys. Returns where the value of @key starts. */
static const char *find_value(const char *header, const char *key)
{
	const char *at = strstr(header, key);

	if (!at || at[strlen(key)] == '\0')
		return "";
	at = skip_spaces(at + strlen(key) + 1);
	return *at == ':' ? skip_spaces(at + 1) : "";
}

/* Reads a type such as '<f4', and returns the size of an element. */
static int parse_type(struct npy *array, const char *text, bool *swapped)
{
	static const char kinds[] = "fiucbV";
	static const char *const names[] = { "float", "int", "uint", "complex", "bool", "bfloat" };
	const char *kind, *rest = text + 3;
	u64 size;

	if (*text != '[' && (strlen(text) < 4 || !strchr("'\"", *text) || !strchr("<>|=", text[1])))
		return damaged();
	kind = *text == '[' ? NULL : strchr(kinds, text[2]);
	/* Two raw bytes are how the ml_dtypes package saves bfloat16. */
	if (!kind || (*kind == 'V' && (text[3] != '2' || text[4] != *text)))
		return not_numbers();
	if (!vn_scan_number(&rest, 32, &size) || !size || *rest != *text ||
	    (*kind == 'b' && size != 1))
		return damaged();
	*swapped = text[1] == '>';
	snprintf(array->type, sizeof(array->type), *kind == 'b' ? "%s" : "%s%llu",
		 names[kind - kinds], size * 8);
	return (int)size;
}

static int parse_shape(struct npy *array, const char *text)
{
	u64 size;

	if (*text != '(')
		return damaged();
	for (text = skip_spaces(text + 1); *text != ')';) {
		if (!vn_scan_number(&text, VNEURON_MAX_DIM, &size))
			return damaged();
		if (array->rank == VNEFF_MAX_RANK)
			return vn_fail(-EINVAL, "it has over %d axes; reshape it", VNEFF_MAX_RANK);
		array->dim[array->rank++] = size;
		text = skip_spaces(text);
		if (*text == ',')
			text = skip_spaces(text + 1);
		else if (*text != ')')
			return damaged();
	}
	return 0;
}

/* Also aligns the elements, which a header of an odd length would not. */
static int rearrange(struct npy *array, size_t element_size, bool fortran, bool swapped)
{
	const u8 *from = array->data;
	u8 *to;

	if (!fortran && !swapped && !((uintptr_t)from % sizeof(u64)))
		return 0;
	to = malloc(array->size + 1);
	if (!to)
		return vn_out_of_memory();
	for (size_t i = 0; i < array->size / element_size; i++) {
		size_t source = fortran ? 0 : i, rest = i;

		for (u32 axis = array->rank; fortran && axis--; rest /= array->dim[axis])
			source = source * array->dim[axis] + rest % array->dim[axis];
		for (size_t byte = 0; byte < element_size; byte++)
			to[i * element_size + byte] =
				from[source * element_size +
				     (swapped ? element_size - 1 - byte : byte)];
	}
	free(array->file.data);
	array->file = (struct vn_blob){ to, array->size };
	array->data = to;
	return 0;
}

static int parse_header(struct npy *array, const char *header)
{
	const char *order = find_value(header, "fortran_order");
	bool fortran = !strncmp(order, "True", strlen("True")), swapped = false;
	int element_size = parse_type(array, find_value(header, "descr"), &swapped);
	int err = element_size < 0 ? element_size : parse_shape(array, find_value(header, "shape"));
	u64 size = element_size;

	if (err)
		return err;
	if (!fortran && strncmp(order, "False", strlen("False")) != 0)
		return damaged();
	for (u32 axis = 0; axis < array->rank; axis++)
		if (check_mul_overflow(size, array->dim[axis], &size))
			return damaged();
	if (size != array->size)
		return vn_fail(-EBADMSG,
			       "it is %s: %s %s takes %llu bytes, and it has %zu" SAVE_AGAIN,
			       array->size < size ? "truncated" : "damaged", array->type,
			       vn_shape_text(array->rank, array->dim).s, size, array->size);
	return rearrange(array, element_size, fortran, swapped);
}

static int parse(struct npy *array)
{
	size_t size = array->file.size, start, width;
	char *bytes = array->file.data;
	u32 length = 0;

	if (!size)
		return vn_fail(-EBADMSG, "it is empty" SAVE_AGAIN);
	if (memcmp(bytes, MAGIC, min_t(size_t, size, MAGIC_SIZE)) != 0)
		return vn_fail(
			-EBADMSG,
			"it is not a .npy file, or its start is damaged; write it with numpy.save()");
	if (size < MAGIC_SIZE + 2 + sizeof(length) || bytes[MAGIC_SIZE] < 1 ||
	    bytes[MAGIC_SIZE] > 3)
		return damaged();

	/* After two bytes of version comes the header's length, which version 2 widened. */
	width = bytes[MAGIC_SIZE] == 1 ? sizeof(u16) : sizeof(u32);
	memcpy(&length, bytes + MAGIC_SIZE + 2, width);
	start = MAGIC_SIZE + 2 + width;
	if (!length || length > size - start || bytes[start + length - 1] != '\n')
		return damaged();
	bytes[start + length - 1] = '\0';
	array->data = bytes + start + length;
	array->size = size - start - length;
	return parse_header(array, bytes + start);
}

int npy_parse(struct npy *array, struct vn_blob file)
{
	*array = (struct npy){ .file = file };
	return parse(array);
}

struct npy_header npy_header_for(const char *type, size_t element_size, u32 rank, const u32 *dim)
{
	const size_t start = MAGIC_SIZE + 4;
	struct npy_header header = { MAGIC "\x01" };
	size_t end = start, room = sizeof(header.bytes);
	char *text = header.bytes;

	end += snprintf(text + end, room - end,
			"{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
			element_size > 1 ? '<' : '|', *type, element_size);
	for (u32 axis = 0; axis < rank; axis++)
		end += snprintf(text + end, room - end, "%u, ", dim[axis]);
	end += snprintf(text + end, room - end, ")}");

	header.size = round_up(end + 1, HEADER_ALIGN);
	memset(text + end, ' ', header.size - end);
	text[header.size - 1] = '\n';
	text[MAGIC_SIZE + 2] = (char)(header.size - start);
	return header;
}
