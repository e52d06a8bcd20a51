/* SPDX-License-Identifier: MIT */
/* The arrays that a command line names, in .npy files and .npz archives. */
#ifndef VN_TOOL_ARRAYS_H
#define VN_TOOL_ARRAYS_H

#include "compiler/compiler.h"
#include "libvneuron/vneuron.h"
#include "tools/shared/files/npy.h"

struct array {
	char *name; /* of the tensor that it is for; may be NULL */
	const char *path;
	struct npy npy;
	bool is_as_declared; /* it has its input's own type, which the chip lacks */
};

struct arrays {
	struct array at[VNEFF_MAX_TENSORS];
	unsigned int count;
};

/* Adds the array in @path. From an archive it adds the one called @name, or without that, all. */
int arrays_read(struct arrays *arrays, const char *name, const char *path);
void arrays_free(struct arrays *arrays);
struct vn_shape_option array_shape(const struct array *array);

void array_find_declaration(struct array *array, const struct vn_interface *interface);
/* Gives @array the type of @input: a narrower type is widened, and NumPy's two defaults converted. */
int array_convert(struct array *array, const char *input, u32 dtype);

struct array_to_save {
	const struct vneuron_port *port;
	void *data;
	const char *type; /* as NumPy names it */
	size_t element_size;
	size_t size;
};

/* The data of @port in a type that it stands for. The caller frees the result's. */
int array_as_declared(struct array_to_save *array, const char *type);

/* As an archive if @path ends in .npz. Otherwise there must be only one. */
int arrays_stage(struct vn_staged_file *file, const char *path, const struct array_to_save *arrays,
		 unsigned int count);

#endif
