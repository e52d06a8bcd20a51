// SPDX-License-Identifier: MIT
#include "compiler/onnx/strip.h"

#include "compiler/onnx/proto.h"

/* A shorter field is not worth looking into. */
#define LARGE 1024
/* protobuf-c takes no longer a tag or a length, and one this long holds any of them. */
#define MAX_VARINT_32 5

struct stripper {
	const u8 *file;
	u8 *out;
};

struct field {
	u64 tag;
	const u8 *length; /* where that starts, if it has one */
	const u8 *value;
	const u8 *end;
};

static bool read_varint(const u8 **at, const u8 *end, u64 *value)
{
	*value = 0;
	for (u32 shift = 0; *at < end && shift < 64; shift += 7) {
		u8 byte = *(*at)++;

		*value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* In exactly @size bytes, which protobuf allows. */
static u8 *write_varint(u8 *at, u64 value, size_t size)
{
	for (; size > 1; size--, value >>= 7)
		*at++ = value | 0x80;
	*at++ = value & 0x7f;
	return at;
}

static bool read_field(const u8 *at, const u8 *end, struct field *field)
{
	u64 size = 0, number;

	if (!read_varint(&at, end, &field->tag))
		return false;
	field->length = at;
	switch (field->tag & 7) {
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		if (!read_varint(&at, end, &number))
			return false;
		break;
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		if (!read_varint(&at, end, &size))
			return false;
		break;
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		size = sizeof(u32);
		break;
	case PROTOBUF_C_WIRE_TYPE_64BIT:
		size = sizeof(u64);
		break;
	default:
		return false;
	}
	if (size > (u64)(end - at))
		return false;
	field->value = at;
	field->end = at + size;
	return true;
}

static void copy(struct stripper *stripper, const u8 *start, const u8 *end)
{
	stripper->out = mempcpy(stripper->out, start, end - start);
}

static void write_number(struct stripper *stripper, const char *name, u64 value)
{
	u32 id = protobuf_c_message_descriptor_get_field_by_name(&onnx__tensor__descriptor, name)
			 ->id;

	stripper->out = write_varint(stripper->out, id << 3 | PROTOBUF_C_WIRE_TYPE_VARINT,
				     MAX_VARINT_32);
	stripper->out = write_varint(stripper->out, value, MAX_VARINT_32);
}

/* NOLINTNEXTLINE(misc-no-recursion): the schema is not recursive */
static void strip(struct stripper *stripper, const ProtobufCMessageDescriptor *type, const u8 *at,
		  const u8 *end)
{
	for (struct field field; read_field(at, end, &field); at = field.end) {
		const ProtobufCFieldDescriptor *known = NULL;

		if (field.end - field.value >= LARGE && field.tag <= UINT32_MAX)
			known = protobuf_c_message_descriptor_get_field(type, field.tag >> 3);
		if (known && type == &onnx__tensor__descriptor && !strcmp(known->name, "raw")) {
			write_number(stripper, "raw_offset", field.value - stripper->file);
			write_number(stripper, "raw_size", field.end - field.value);
		} else if (known && known->type == PROTOBUF_C_TYPE_MESSAGE) {
			size_t digits = field.value - field.length;
			u8 *start;

			copy(stripper, at, field.value);
			start = stripper->out;
			strip(stripper, known->descriptor, field.value, field.end);
			write_varint(start - digits, stripper->out - start, digits);
		} else {
			copy(stripper, at, field.end);
		}
	}
	copy(stripper, at, end);
}

void strip_weights(const struct vn_blob *file, struct vn_blob *stripped)
{
	struct stripper stripper = { file->data, stripped->data };

	strip(&stripper, &onnx__model__descriptor, stripper.file, stripper.file + file->size);
	stripped->size = stripper.out - (u8 *)stripped->data;
}
