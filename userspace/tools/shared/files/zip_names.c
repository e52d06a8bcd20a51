// SPDX-License-Identifier: MIT
/* The layouts are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "tools/shared/files/zip_names.h"

#include <string.h>

#include "common/text.h"

#define NAME_IS_UTF8 BIT(11)

#define SIGNATURE(a, b) ('P' | 'K' << 8 | (a) << 16 | (b) << 24)

struct __attribute__((packed)) member {
	u16 version, flags, method, time, date;
	u32 crc, stored_size, size;
	u16 name_length, extra_length;
};

/* Before each member's data. */
struct __attribute__((packed)) local_header {
	u32 signature;
	struct member member;
};

/* In the directory, which follows all the data. */
struct __attribute__((packed)) entry {
	u32 signature;
	u16 maker;
	struct member member;
	u16 comment_length, disk, internal_attributes;
	u32 external_attributes, header_offset;
};

/* Holds, in this order, those of size, stored_size and header_offset that outgrew 32 bits. */
struct __attribute__((packed)) zip64_extra {
	u16 id, length;
	u64 values[];
};

struct __attribute__((packed)) end {
	u32 signature;
	u16 disks[2], counts[2];
	u32 directory_size, directory_offset;
	u16 comment_length;
};

/* Directly before the end, if the archive is too large for that. */
struct __attribute__((packed)) end64_locator {
	u32 signature, disk;
	u64 end64_offset;
	u32 disk_count;
};

struct __attribute__((packed)) end64 {
	u32 signature;
	u64 size;
	u16 maker, version;
	u32 disks[2];
	u64 counts[2], directory_size, directory_offset;
};

/* NULL unless all of it lies in the archive, and it starts with @signature. */
static void *record_at(struct vn_blob *archive, u64 offset, size_t size, u32 signature)
{
	if (offset > archive->size || size > archive->size - offset ||
	    memcmp((u8 *)archive->data + offset, &signature, sizeof(signature)) != 0)
		return NULL;
	return (u8 *)archive->data + offset;
}

static struct entry *entry_at(struct vn_blob *archive, u64 offset)
{
	return record_at(archive, offset, sizeof(struct entry), SIGNATURE(1, 2));
}

static struct entry *first_entry(struct vn_blob *archive)
{
	/* A comment may follow the end. */
	for (u64 comment = 0; comment <= UINT16_MAX; comment++) {
		u64 offset = archive->size - sizeof(struct end) - comment;
		struct end *end = record_at(archive, offset, sizeof(*end), SIGNATURE(5, 6));
		struct end64_locator *locator;
		struct end64 *end64;

		if (!end)
			continue;
		locator = record_at(archive, offset - sizeof(*locator), sizeof(*locator),
				    SIGNATURE(6, 7));
		if (!locator)
			return entry_at(archive, end->directory_offset);
		end64 = record_at(archive, locator->end64_offset, sizeof(*end64), SIGNATURE(6, 6));
		return end64 ? entry_at(archive, end64->directory_offset) : NULL;
	}
	return NULL;
}

static struct entry *next_entry(struct vn_blob *archive, const struct entry *entry)
{
	u64 offset = (const u8 *)(entry + 1) - (u8 *)archive->data;

	return entry_at(archive, offset + entry->member.name_length + entry->member.extra_length +
					 entry->comment_length);
}

void zip_names_unmark(struct vn_blob *archive)
{
	/* libzip reads names from the directory alone. */
	for (struct entry *entry = first_entry(archive); entry; entry = next_entry(archive, entry))
		entry->member.flags &= ~NAME_IS_UTF8;
}

static struct local_header *header_of(struct vn_blob *archive, const struct entry *entry)
{
	const struct member *member = &entry->member;
	/* libzip puts this one first. */
	const struct zip64_extra *extra = (const void *)(entry + 1) + member->name_length;
	u64 offset = entry->header_offset;

	if (offset == UINT32_MAX)
		offset = extra->values[(member->size == UINT32_MAX) +
				       (member->stored_size == UINT32_MAX)];
	return record_at(archive, offset, sizeof(struct local_header), SIGNATURE(3, 4));
}

static bool is_named_in_utf8(const struct entry *entry)
{
	static char name[UINT16_MAX + 1];

	memcpy(name, entry + 1, entry->member.name_length);
	name[entry->member.name_length] = '\0';
	return vn_is_utf8(name);
}

void zip_names_mark(struct vn_blob *archive)
{
	for (struct entry *entry = first_entry(archive); entry;
	     entry = next_entry(archive, entry)) {
		struct local_header *header = header_of(archive, entry);

		if (header && is_named_in_utf8(entry)) {
			header->member.flags |= NAME_IS_UTF8;
			entry->member.flags |= NAME_IS_UTF8;
		}
	}
}
