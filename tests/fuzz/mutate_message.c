// SPDX-License-Identifier: MIT
/* For schemas of proto2 that have no oneof and are not recursive. */
#include "mutate_message.h"

#define ARENA_SIZE (16 << 20)
#define GROWTH 64

/* All is taken from here and nothing given back, so fields can share and drop what they point to. */
static _Alignas(16) u8 arena[ARENA_SIZE];
static size_t arena_used;

static void *allocate(void *context, size_t size)
{
	/* The other half is for the change. */
	size_t room = (context ? ARENA_SIZE / 2 : ARENA_SIZE) - arena_used;
	void *memory = arena + arena_used;

	if (size + 16 > room)
		return NULL;
	arena_used += round_up(size + 1, 16);
	return memset(memory, 0, size + 1);
}

static void release(void *context, void *memory)
{
}

struct place {
	ProtobufCMessage *message;
	const ProtobufCFieldDescriptor *field;
};

static bool is_repeated(struct place place)
{
	return place.field->label == PROTOBUF_C_LABEL_REPEATED;
}

static void *member_of(struct place place)
{
	return (char *)place.message + place.field->offset;
}

static void *quantifier_of(struct place place)
{
	return (char *)place.message + place.field->quantifier_offset;
}

static size_t element_size(struct place place)
{
	switch (place.field->type) {
	case PROTOBUF_C_TYPE_INT32:
	case PROTOBUF_C_TYPE_FLOAT:
		return sizeof(u32);
	case PROTOBUF_C_TYPE_BYTES:
		return sizeof(ProtobufCBinaryData);
	default:
		return sizeof(u64);
	}
}

static size_t count_of(struct place place)
{
	if (is_repeated(place))
		return *(size_t *)quantifier_of(place);
	if (place.field->quantifier_offset)
		return *(protobuf_c_boolean *)quantifier_of(place);
	return *(void **)member_of(place) != NULL;
}

static void *element_of(struct place place, size_t index)
{
	return is_repeated(place) ? *(char **)member_of(place) + index * element_size(place) :
				    member_of(place);
}

/* One pass picks a field, and a text, with an equal chance for each. */
struct draw {
	struct place place;
	u32 weights;
	const char *text;
	u32 texts;
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema */
static void draw_from(struct draw *draw, ProtobufCMessage *message)
{
	for (unsigned int i = 0; i < message->descriptor->n_fields; i++) {
		struct place place = { message, &message->descriptor->fields[i] };
		u32 weight = count_of(place) ? 10 : 1;

		draw->weights += weight;
		if (random_below(draw->weights) < weight)
			draw->place = place;
		for (size_t n = 0; n < count_of(place); n++) {
			if (place.field->type == PROTOBUF_C_TYPE_MESSAGE)
				draw_from(draw, *(ProtobufCMessage **)element_of(place, n));
			if (place.field->type == PROTOBUF_C_TYPE_STRING &&
			    !random_below(++draw->texts))
				draw->text = *(char **)element_of(place, n);
		}
	}
}

static void drop(struct place place)
{
	size_t count = count_of(place), index = random_below(count);

	if (is_repeated(place)) {
		memmove(element_of(place, index), element_of(place, index + 1),
			(count - index - 1) * element_size(place));
		*(size_t *)quantifier_of(place) = count - 1;
	} else if (place.field->quantifier_offset) {
		*(protobuf_c_boolean *)quantifier_of(place) = false;
	} else {
		*(void **)member_of(place) = NULL;
	}
}

/* The new element repeats one that is there, or else is zero. */
static void *add(struct place place)
{
	size_t count = count_of(place), size = element_size(place);
	char *elements;

	if (!is_repeated(place)) {
		if (place.field->quantifier_offset)
			*(protobuf_c_boolean *)quantifier_of(place) = true;
		return member_of(place);
	}
	elements = allocate(NULL, (count + 1) * size);
	must(elements);
	if (count) {
		memcpy(elements, element_of(place, 0), count * size);
		memcpy(elements + count * size, element_of(place, random_below(count)), size);
	}
	*(char **)member_of(place) = elements;
	*(size_t *)quantifier_of(place) = count + 1;
	return elements + count * size;
}

static void change_bytes(ProtobufCBinaryData *bytes)
{
	u8 *data = allocate(NULL, bytes->len + GROWTH);

	must(data);
	if (bytes->len)
		memcpy(data, bytes->data, bytes->len);
	bytes->data = data;
	/* Shapes, axes and indices travel as arrays of these. */
	if (bytes->len >= sizeof(s64) && random_below(4)) {
		s64 *number = (s64 *)data + random_below(bytes->len / sizeof(s64));

		*number = vary(*number);
	} else {
		bytes->len = LLVMFuzzerMutate(data, bytes->len, bytes->len + GROWTH);
	}
}

static void change(struct place place, void *element, const char *text)
{
	const ProtobufCMessageDescriptor *type = place.field->descriptor;

	switch (place.field->type) {
	case PROTOBUF_C_TYPE_MESSAGE:
		if (*(void **)element)
			break;
		*(void **)element = allocate(NULL, type->sizeof_message);
		type->message_init(*(void **)element);
		break;
	case PROTOBUF_C_TYPE_STRING:
		*(const char **)element = text;
		break;
	case PROTOBUF_C_TYPE_BYTES:
		change_bytes(element);
		break;
	case PROTOBUF_C_TYPE_FLOAT:
		*(float *)element = (float)vary(1) / (float)random_below(5);
		break;
	case PROTOBUF_C_TYPE_INT32:
		*(s32 *)element = (s32)vary(*(s32 *)element);
		break;
	default:
		*(s64 *)element = vary(*(s64 *)element);
	}
}

size_t mutate_message(const ProtobufCMessageDescriptor *type, u8 *data, size_t size,
		      size_t capacity, const char *(*suggest)(const char *field))
{
	ProtobufCAllocator allocator = { allocate, release, arena };
	struct draw draw = { .text = "" };
	ProtobufCMessage *message;
	size_t count;

	arena_used = 0;
	message = protobuf_c_message_unpack(type, &allocator, size, data);
	if (!message)
		return LLVMFuzzerMutate(data, size, capacity);
	draw_from(&draw, message);
	must(draw.place.field);

	count = count_of(draw.place);
	if (count && !random_below(8))
		drop(draw.place);
	else
		change(draw.place,
		       count && draw.place.field->type != PROTOBUF_C_TYPE_MESSAGE &&
				       random_below(6) ?
			       element_of(draw.place, random_below(count)) :
			       add(draw.place),
		       suggest(draw.place.field->name) ?: draw.text);
	if (protobuf_c_message_get_packed_size(message) > capacity)
		return size;
	return protobuf_c_message_pack(message, data);
}
