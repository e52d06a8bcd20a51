// SPDX-License-Identifier: MIT
#include <string.h>
#include <sys/stat.h>

#include "model/format.h"
#include "model/neff.h"

int vneff_in_file(struct vneff_file *file, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return vn_fail(-EINVAL,
			       "descriptor %d is not that of a regular file; open the model's file",
			       fd);
	*file = (struct vneff_file){ .size = status.st_size, .fd = fd };
	return 0;
}

static bool starts_like_vneff(const void *data, size_t size)
{
	return size && !memcmp(data, VNEFF_MAGIC, min(size, strlen(VNEFF_MAGIC)));
}

bool vneff_recognise(const void *data, size_t size)
{
	return starts_like_vneff(data, size) || neff_recognise(data, size);
}

static int read_prefix(struct vneff *model, const struct vneff_file *file)
{
	char start[NEFF_HEADER_SIZE];
	size_t size = min_t(u64, file->size, sizeof(start));
	struct vneff_prefix prefix;
	int err;

	if (!size)
		return vneff_damaged("empty");
	err = vneff_read_at(file, 0, start, size);
	if (err)
		return err;
	if (neff_recognise(start, file->size))
		return neff_refuse(start);
	if (!starts_like_vneff(start, size))
		return vn_fail(-EBADMSG,
			       "not a .vneff model, or one whose start is damaged; "
			       "make one with 'vneuron compile MODEL.onnx -o MODEL.vneff'");
	if (size < sizeof(prefix))
		return vneff_damaged("truncated within its header");

	memcpy(&prefix, start, sizeof(prefix));
	if (!prefix.version || prefix.version > VNEFF_VERSION)
		return vn_fail(
			-EPROTONOSUPPORT,
			"the model has format version %u, and vneuron " VNEURON_VERSION
			" reads versions 1 to %u; upgrade vneuron, or compile the model again",
			prefix.version, VNEFF_VERSION);
	if (file->size != prefix.file_size)
		return vneff_damaged("%s: it has %llu bytes and should have %llu",
				     file->size < prefix.file_size ? "truncated" : "damaged",
				     file->size, prefix.file_size);
	if (prefix.pad)
		return vneff_mismatch();
	model->version = prefix.version;
	memcpy(model->uuid, prefix.checksum, sizeof(model->uuid));
	return 0;
}

/* Sections lie in the order of their entries, from @end on, so that none is read twice. */
static int read_section(struct vneff *model, const struct vneff_file *file, u32 index, u64 *end)
{
	struct vneff_section section;
	struct vneff_table table;
	int err = vneff_read_at(file, sizeof(struct vneff_header) + index * sizeof(section),
				&section, sizeof(section));

	if (err)
		return err;
	if (section.offset < *end || section.offset > model->weights_start ||
	    section.size > model->weights_start - section.offset)
		return vneff_contradiction();
	*end = section.offset + section.size;

	if (section.flags & ~VNEFF_SECTION_OPTIONAL)
		return vneff_too_new("a section with the flags %#x", section.flags);
	if (section.kind >= VNEFF_SECTION_KINDS)
		return section.flags ? 0 : vneff_too_new("a section of kind %u", section.kind);
	table = vneff_table_of(model, section.kind);
	if (section.size % table.record_size)
		return vneff_contradiction();
	return vneff_read_table(table, file, section.offset, section.size / table.record_size);
}

static int read_format_2(struct vneff *model, const struct vneff_file *file)
{
	struct vneff_header header;
	u64 end;
	int err = vneff_read_at(file, 0, &header, sizeof(header));

	if (err)
		return err;
	end = file->size - sizeof(struct vneff_trailer);
	if (header.weights_start < sizeof(header) || header.weights_start > end)
		return vneff_mismatch();
	model->weights_start = header.weights_start;
	model->weights_size = end - header.weights_start;
	err = vneff_verify_checksum(model, file, header.weights_start);
	if (err)
		return err;
	if (header.pad || header.section_count > VNEFF_MAX_SECTIONS)
		return vneff_contradiction();

	end = sizeof(header) + header.section_count * sizeof(struct vneff_section);
	for (u32 i = 0; i < header.section_count && !err; i++)
		err = read_section(model, file, i, &end);
	return err;
}

int vneff_read(struct vneff *model, const struct vneff_file *file)
{
	int err;

	*model = (struct vneff){};
	err = read_prefix(model, file);
	if (err)
		return err;
	if (model->version == 1)
		err = vneff_read_format_1(model, file);
	else
		err = read_format_2(model, file);
	if (!err)
		err = vneff_check_tables(model);
	if (err)
		vneff_free(model);
	return err;
}
