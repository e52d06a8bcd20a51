// SPDX-License-Identifier: MIT
#include "tools/npy.h"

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
static int parse_type(struct npy *array, const char *text)
{
	static const char kinds[] = "fiucb";
	static const char *const names[] = { "float", "int", "uint", "complex", "bool" };
	const char *kind, *rest = text + 3;
	u64 size;

	if (*text != '[' && (strlen(text) < 4 || !strchr("'\"", *text) || !strchr("<>|=", text[1])))
		return damaged();
	kind = *text == '[' ? NULL : strchr(kinds, text[2]);
	if (!kind)
		return vn_fail(-EINVAL,
			       "it holds strings, records or objects; save an array of numbers");
	if (!vn_scan_number(&rest, 32, &size) || !size || *rest != *text)
		return damaged();
	if (text[1] == '>' && size > 1)
		return vn_fail(
			-EINVAL,
			"it is big-endian; save array.astype(array.dtype.newbyteorder('<'))");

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

static int parse_header(struct npy *array, const char *header)
{
	const char *order = find_value(header, "fortran_order");
	int element_size = parse_type(array, find_value(header, "descr"));
	int err = element_size < 0 ? element_size : parse_shape(array, find_value(header, "shape"));
	u64 size = element_size;

	if (err)
		return err;
	if (!strncmp(order, "True", strlen("True")))
		return vn_fail(-EINVAL,
			       "it is in Fortran order; save numpy.ascontiguousarray(array)");
	if (strncmp(order, "False", strlen("False")) != 0)
		return damaged();
	for (u32 axis = 0; axis < array->rank; axis++)
		if (check_mul_overflow(size, array->dim[axis], &size))
			return damaged();
	if (size != array->size)
		return vn_fail(-EBADMSG,
			       "it is %s: %s %s takes %llu bytes, and it has %zu" SAVE_AGAIN,
			       array->size < size ? "truncated" : "damaged", array->type,
			       vn_shape_text(array->rank, array->dim).s, size, array->size);
	return 0;
}

static int parse(struct npy *array)
{
	size_t size = array->file.size, start, width;
	char *bytes = array->file.data;
	u32 length = 0;

	if (!size)
		return vn_fail(-EBADMSG, "it is empty" SAVE_AGAIN);
	if (!strncmp(bytes, "PK", 2))
		return vn_fail(-EINVAL, "it is a .npz archive; save each array with numpy.save()");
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

int npy_read(struct npy *array, const char *path)
{
	int err;

	*array = (struct npy){};
	err = vn_file_read(path, &array->file);
	if (err)
		return err;
	err = parse(array);
	return err ? vn_fail_at(err, "%s", path) : 0;
}

int npy_stage(struct vn_staged_file *file, const char *path, u32 dtype, u32 rank, const u32 *dim,
	      const struct vn_blob *data)
{
	const size_t start = MAGIC_SIZE + 4;
	u32 element_size = vneuron_dtype_size(dtype);
	char header[256] = MAGIC "\x01";
	size_t end = start, padded;

	end += snprintf(header + end, sizeof(header) - end,
			"{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
			element_size > 1 ? '<' : '|', *npy_type_for(dtype), element_size);
	for (u32 axis = 0; axis < rank; axis++)
		end += snprintf(header + end, sizeof(header) - end, "%u, ", dim[axis]);
	end += snprintf(header + end, sizeof(header) - end, ")}");

	padded = round_up(end + 1, HEADER_ALIGN);
	memset(header + end, ' ', padded - end);
	header[padded - 1] = '\n';
	header[MAGIC_SIZE + 2] = (char)(padded - start);
	return vn_file_stage(file, path, (struct vn_blob[]){ { header, padded }, *data }, 2);
}
