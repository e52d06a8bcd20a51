// SPDX-License-Identifier: MIT
#include "model/vneff.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/error.h"
#include "common/hugepages.h"
#include "model/neff.h"

#define CONSTANTS_ALIGN 64
/* No device has this much, and sums of such sizes cannot wrap. */
#define MAX_SIZE (1ULL << 48)
#define RECOMPILE "; copy it again, or make a new one with 'vneuron compile'"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");
static_assert(sizeof(struct vneff_header) == 96 && sizeof(struct vneff_tensor) == 48,
	      "these are part of the format");

/* As in PNG, the odd bytes show up a transfer in text mode. */
static const u8 magic[8] = { 0x89, 'V', 'N', 'E', 'F', 'F', '\r', '\n' };

struct layout {
	u64 tensors;
	u64 instructions;
	u64 labels;
	u64 strings;
	u64 constants;
	u64 end;
};

static struct layout lay_out(const struct vneff *model)
{
	const struct vneff_header *header = &model->header;
	struct layout at = { .tensors = sizeof(*header) };

	at.instructions = at.tensors + vneff_tensor_count(model) * sizeof(struct vneff_tensor);
	at.labels = at.instructions +
		    header->instruction_count * sizeof(struct vneuron_instruction);
	at.strings = at.labels + header->instruction_count * sizeof(u32);
	at.constants = round_up(at.strings + header->strings_size, CONSTANTS_ALIGN);
	at.end = at.constants + header->constants_size;
	return at;
}

static void find_sections(struct vneff *model, char *data)
{
	struct layout at = lay_out(model);

	model->tensors = data + at.tensors;
	model->instructions = data + at.instructions;
	model->labels = data + at.labels;
	model->strings = data + at.strings;
	model->constants = data + at.constants;
}

static XXH128_canonical_t checksum(const void *data, size_t size)
{
	size_t start = offsetof(struct vneff_header, opcodes);
	XXH128_canonical_t digest;

	XXH128_canonicalFromHash(&digest, XXH3_128bits((const char *)data + start, size - start));
	return digest;
}

struct vneff_tensor vneff_tensor(const struct vneff *model, u32 index)
{
	struct vneff_tensor tensor;

	memcpy(&tensor, (char *)model->tensors + index * sizeof(tensor), sizeof(tensor));
	return tensor;
}

u32 vneff_label(const struct vneff *model, u32 instruction)
{
	u32 label;

	memcpy(&label, (char *)model->labels + instruction * sizeof(label), sizeof(label));
	return label;
}

u64 vneff_tensor_size(const struct vneff_tensor *tensor)
{
	u64 size = vneuron_dtype_size(tensor->dtype);

	for (u32 axis = 0; axis < tensor->rank; axis++)
		if (check_mul_overflow(size, tensor->dim[axis], &size))
			return UINT64_MAX;
	return size;
}

u64 vneff_code_size(const struct vneff *model)
{
	return model->header.instruction_count * sizeof(struct vneuron_instruction) +
	       (VNEFF_FIRST_TENSOR_SLOT + vneff_tensor_count(model)) * sizeof(u64);
}

u64 vneff_device_memory(const struct vneff *model)
{
	return round_up(model->header.constants_size, VNEURON_MEMORY_GRANULE) +
	       round_up(model->header.scratch_size, VNEURON_MEMORY_GRANULE) +
	       round_up(vneff_code_size(model), VNEURON_MEMORY_GRANULE);
}

static bool starts_like_vneff(const void *data, size_t size)
{
	return size && !memcmp(data, magic, min(size, sizeof(magic)));
}

bool vneff_recognise(const void *data, size_t size)
{
	return starts_like_vneff(data, size) || neff_recognise(data, size);
}

static int read_header(struct vneff_header *header, const void *data, size_t size)
{
	if (neff_recognise(data, size))
		return neff_refuse(data);
	if (!size)
		return vn_fail(-EBADMSG, "the model is empty" RECOMPILE);
	if (!starts_like_vneff(data, size))
		return vn_fail(-EBADMSG,
			       "not a .vneff model, or one whose start is damaged; "
			       "make one with 'vneuron compile MODEL.onnx -o MODEL.vneff'");
	if (size < sizeof(*header))
		return vn_fail(-EBADMSG, "the model is truncated within its header" RECOMPILE);

	memcpy(header, data, sizeof(*header));
	if (header->version != VNEFF_VERSION)
		return vn_fail(-EPROTONOSUPPORT,
			       "the model has format version %u, and vneuron " VNEURON_VERSION
			       " reads version %u; upgrade vneuron, or compile the model again",
			       header->version, VNEFF_VERSION);
	if (size != header->file_size)
		return vn_fail(-EBADMSG,
			       "the model is %s: it has %zu bytes and should have %llu" RECOMPILE,
			       size < header->file_size ? "truncated" : "damaged", size,
			       header->file_size);
	if (header->pad ||
	    memcmp(header->checksum, checksum(data, size).digest, sizeof(header->checksum)) != 0)
		return vn_fail(-EBADMSG,
			       "the model is damaged: its checksum does not match" RECOMPILE);
	return 0;
}

static bool sections_fit(const struct vneff *model)
{
	const struct vneff_header *header = &model->header;

	return (u64)header->input_count + header->output_count <= VNEFF_MAX_TENSORS &&
	       header->instruction_count <= VNEURON_MAX_INSTRUCTIONS &&
	       header->constants_size <= MAX_SIZE && header->scratch_size <= MAX_SIZE &&
	       lay_out(model).end == header->file_size;
}

/* The instructions are left to the device's verifier. */
static bool tables_are_sound(const struct vneff *model)
{
	const struct vneff_header *header = &model->header;
	u32 strings = header->strings_size;

	if (header->name >= strings || header->producer >= strings || model->strings[strings - 1])
		return false;
	for (u32 i = 0; i < vneff_tensor_count(model); i++) {
		struct vneff_tensor tensor = vneff_tensor(model, i);

		if (tensor.name >= strings || !vneuron_dtype_size(tensor.dtype) || tensor.pad ||
		    tensor.rank > VNEFF_MAX_RANK || vneff_tensor_size(&tensor) > MAX_SIZE)
			return false;
	}
	for (u32 i = 0; i < header->instruction_count; i++)
		if (vneff_label(model, i) >= strings)
			return false;
	return true;
}

int vneff_parse(struct vneff *model, const void *data, size_t size)
{
	int err = read_header(&model->header, data, size);

	if (err)
		return err;
	if (sections_fit(model)) {
		find_sections(model, (char *)data);
		if (tables_are_sound(model))
			return 0;
	}
	return vn_fail(-EBADMSG,
		       "the model is damaged: its tables contradict each other" RECOMPILE);
}

int vneff_allocate(struct vneff *model, struct vn_blob *file)
{
	file->size = lay_out(model).end;
	file->data = calloc(1, file->size);
	vn_prefer_hugepages(file->data, file->size);
	if (!file->data)
		return vn_out_of_memory();
	find_sections(model, file->data);
	return 0;
}

void vneff_seal(struct vneff *model, const struct vn_blob *file)
{
	const struct vneuron_instruction *instructions = model->instructions;
	struct vneff_header *header = &model->header;

	memcpy(header->magic, magic, sizeof(magic));
	header->version = VNEFF_VERSION;
	header->file_size = file->size;
	for (u32 i = 0; i < header->instruction_count; i++) {
		header->opcodes |= BIT_ULL(instructions[i].opcode);
		for (u32 source = 0; source < VNEURON_MAX_SOURCES; source++)
			header->layouts |= BIT_ULL(instructions[i].src[source].layout);
	}
	memcpy(file->data, header, sizeof(*header));
	memcpy(header->checksum, checksum(file->data, file->size).digest, sizeof(header->checksum));
	memcpy(file->data, header, sizeof(*header));
}
