// SPDX-License-Identifier: MIT
#include "tools/shared/files/arrays.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "tools/shared/command.h"
#include "tools/shared/failure.h"
#include "tools/shared/files/zip_names.h"

#define MEMBER_SUFFIX ".npy"

/* Takes over @file. The name is the first @length bytes of @name. */
static int add_array(struct arrays *arrays, const char *name, size_t length, const char *path,
		     struct vn_blob file)
{
	struct array *array = &arrays->at[arrays->count];
	int err;

	if (arrays->count == ARRAY_SIZE(arrays->at)) {
		free(file.data);
		return vn_fail(-EINVAL,
			       "there are more arrays than a model can have inputs; pass fewer");
	}
	arrays->count++;
	array->path = path;
	array->name = name ? strndup(name, length) : NULL;
	err = npy_parse(&array->npy, file);
	if (err)
		failure_blame_array("constant_form", array->name, NULL);
	return name && !array->name ? vn_out_of_memory() : err;
}

static int archive_error(const char *cause)
{
	return vn_fail(-EBADMSG,
		       "the archive is truncated or damaged (%s); save it again with numpy.savez()",
		       cause);
}

static int read_member(zip_t *archive, u64 index, struct vn_blob *blob)
{
	zip_file_t *member = zip_fopen_index(archive, index, 0);
	zip_stat_t status;
	int err = 0;

	if (!member)
		return archive_error(zip_strerror(archive));
	if (zip_stat_index(archive, index, 0, &status) || status.size >= SSIZE_MAX)
		status.size = 0;
	*blob = (struct vn_blob){ malloc(status.size + 1), status.size };
	/* The checksum is tested by the read that finds the end. */
	if (!blob->data)
		err = vn_out_of_memory();
	else if (zip_fread(member, blob->data, blob->size + 1) != (s64)blob->size ||
		 zip_fread(member, blob->data, 1))
		err = archive_error(zip_file_strerror(member));
	zip_fclose(member);
	if (err)
		free(blob->data);
	return err;
}

static size_t stem_length(const char *member)
{
	return strlen(member) - (has_suffix(member, MEMBER_SUFFIX) ? strlen(MEMBER_SUFFIX) : 0);
}

/* Left to guess, libzip takes any name with a control character for code page 437. */
static const char *member_name(zip_t *archive, u64 index)
{
	const char *raw = zip_get_name(archive, index, ZIP_FL_ENC_RAW) ?: "";

	if (vn_is_utf8(raw))
		return raw;
	return zip_get_name(archive, index, ZIP_FL_ENC_GUESS) ?: "";
}

static int add_members(struct arrays *arrays, const char *name, const char *path, zip_t *archive)
{
	s64 count = zip_get_num_entries(archive, 0);
	unsigned int before = arrays->count;

	for (s64 i = 0; i < count; i++) {
		const char *member = member_name(archive, i), *tensor = member;
		size_t length = stem_length(member);
		struct vn_blob blob;
		int err;

		if (name && count > 1 &&
		    (strlen(name) != length || memcmp(name, member, length) != 0))
			continue;
		/* NumPy's name for a lone array that was saved without one. */
		if (count == 1 && (name || !strcmp(member, "arr_0" MEMBER_SUFFIX))) {
			tensor = name;
			length = name ? strlen(name) : 0;
		}
		err = read_member(archive, i, &blob);
		if (err)
			return err;
		err = add_array(arrays, tensor, length, path, blob);
		if (err == -EINVAL && !name && count > 1) {
			vn_error_start_advice();
			vn_error_append(", or name each array that is needed, as NAME=%s", path);
		}
		if (err)
			return vn_fail_at(err, "array '%.*s'", (int)stem_length(member), member);
	}
	if (name && arrays->count == before)
		return vn_fail(-EINVAL,
			       "it has no array '%s'; save one under that name with numpy.savez()",
			       name);
	return 0;
}

static int read_archive(struct arrays *arrays, const char *name, const char *path,
			struct vn_blob *file)
{
	zip_source_t *source;
	zip_error_t error;
	zip_t *archive;
	int err;

	zip_names_unmark(file);
	zip_error_init(&error);
	source = zip_source_buffer_create(file->data, file->size, 0, &error);
	archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
	if (archive) {
		err = add_members(arrays, name, path, archive);
		zip_discard(archive);
	} else {
		err = archive_error(zip_error_strerror(&error));
		zip_source_free(source);
	}
	zip_error_fini(&error);
	return err;
}

int arrays_read(struct arrays *arrays, const char *name, const char *path)
{
	struct vn_blob file;
	int err = vn_file_read(path, &file);

	if (err)
		return err;
	if (!strncmp(file.data, "PK", 2)) {
		err = read_archive(arrays, name, path, &file);
		free(file.data);
	} else {
		err = add_array(arrays, name, name ? strlen(name) : 0, path, file);
	}
	return err ? vn_fail_at(err, "%s", path) : 0;
}

void arrays_free(struct arrays *arrays)
{
	while (arrays->count) {
		struct array *array = &arrays->at[--arrays->count];

		free(array->name);
		free(array->npy.file.data);
	}
}

struct vn_shape_option array_shape(const struct array *array)
{
	struct vn_shape_option shape = { array->name, array->npy.rank };

	memcpy(shape.dim, array->npy.dim, sizeof(shape.dim));
	return shape;
}

/* The archive reads the header and the data when it is closed, so both must last until then. */
static bool add_member(zip_t *archive, const struct array_to_save *array, struct npy_header *header)
{
	const struct vneuron_port *port = array->port;
	zip_buffer_fragment_t parts[2] = { { (u8 *)header->bytes }, { array->data, array->size } };
	zip_source_t *source;
	s64 index = -1;
	char *name;

	*header = npy_header_for(array->type, array->element_size, port->rank, port->shape);
	parts[0].length = header->size;
	source = zip_source_buffer_fragment(archive, parts, ARRAY_SIZE(parts), false);
	if (!source)
		return false;
	if (asprintf(&name, "%s" MEMBER_SUFFIX, port->name) >= 0) {
		index = zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS);
		free(name);
	}
	if (index < 0)
		zip_source_free(source);
	return index >= 0 && !zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
}

static bool fill_archive(zip_source_t *memory, const struct array_to_save *arrays,
			 unsigned int count)
{
	static struct npy_header headers[VNEFF_MAX_TENSORS];
	zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
	bool done = archive;

	if (archive)
		zip_source_keep(memory);
	for (unsigned int i = 0; done && i < count; i++)
		done = add_member(archive, &arrays[i], &headers[i]);
	done = done && !zip_close(archive);
	if (archive && !done)
		zip_discard(archive);
	return done;
}

static int stage_archive(struct vn_staged_file *file, const char *path,
			 const struct array_to_save *arrays, unsigned int count)
{
	zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
	struct vn_blob blob = {};
	zip_stat_t status;
	int err;

	if (memory && fill_archive(memory, arrays, count) && !zip_source_stat(memory, &status) &&
	    !zip_source_open(memory))
		blob = (struct vn_blob){ malloc(status.size), status.size };
	if (blob.data && zip_source_read(memory, blob.data, blob.size) == (s64)blob.size) {
		zip_names_mark(&blob);
		err = vn_file_stage(file, path, &blob, 1);
	} else {
		err = vn_fail(-ENOMEM, "cannot put the archive %s together; save .npy files", path);
	}
	free(blob.data);
	zip_source_free(memory);
	return err;
}

int arrays_stage(struct vn_staged_file *file, const char *path, const struct array_to_save *arrays,
		 unsigned int count)
{
	const struct vneuron_port *port = arrays->port;
	struct npy_header header = npy_header_for(arrays->type, arrays->element_size, port->rank,
						  port->shape);

	if (has_suffix(path, ".npz"))
		return stage_archive(file, path, arrays, count);
	if (count > 1)
		return usage_error(
			"two outputs would go to %s; give each its own file, or use a .npz", path);
	return vn_file_stage(file, path,
			     (struct vn_blob[]){ { header.bytes, header.size },
						 { arrays->data, arrays->size } },
			     2);
}
