/* SPDX-License-Identifier: MIT */
/* A model's tensors, and the files that the command line names for them. */
#ifndef VN_TOOL_EXCHANGE_H
#define VN_TOOL_EXCHANGE_H

#include "tools/shared/files/arrays.h"

/* The name may be left out where there is no choice. */
struct tensor_file {
	const char *name;
	const char *path;
	unsigned int index; /* of the port, once they are matched */
};

/* The inputs, or the outputs. */
struct side {
	unsigned int file_count;
	unsigned int port_count;
	unsigned int state_count; /* the last of the ports are states, which need no file */
	struct tensor_file files[VNEFF_MAX_TENSORS];
	const struct vneuron_port *ports[VNEFF_MAX_TENSORS];
	void *data[VNEFF_MAX_TENSORS];		   /* for each port */
	const char *stands_for[VNEFF_MAX_TENSORS]; /* see &struct vn_declared_output */
};

/* The caller adds the files, reads them, sets the ports, matches, and sets the data. */
struct exchange {
	struct side sides[2]; /* by enum vneuron_direction */
	struct arrays arrays; /* one for each of the inputs' files */
};

extern const char *const roles[2];

/* Takes NAME=FILE, and keeps pointers into it. */
int exchange_add_file(struct exchange *exchange, enum vneuron_direction direction, char *argument);
int exchange_read(struct exchange *exchange);
int exchange_match_inputs(struct exchange *exchange, bool needs_every_input);
int exchange_match_outputs(struct exchange *exchange);
/* For vn_describe(), once the ports are set: notes the types that they stand for. */
int exchange_find_declarations(const struct vn_interface *interface, void *exchange);
/* Once they are matched: the array for an input or a state, or NULL. */
const struct npy *exchange_array(const struct exchange *exchange, unsigned int port);
int exchange_fill_inputs(struct exchange *exchange);

/* Writes all of the files or none. @last_step, if any, comes once they need only renaming. */
int exchange_save(const struct exchange *exchange, int (*last_step)(void *context), void *context);
/* The start of each output, and of each state that has data. */
void exchange_print(const struct exchange *exchange);

#endif
