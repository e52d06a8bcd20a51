// SPDX-License-Identifier: MIT
#include "tools/shared/files/model_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/mapping.h"
#include "tools/shared/failure.h"
#include "tools/shared/files/progress.h"

static struct sigaction usual_bus_action;

/* The price of mapping the weights. Whatever is being written goes with the process. */
static void end_on_shrunken_file(int number)
{
	static const char message[] =
		": a file of the model shrank or failed while it was read; try again once it is whole\n";

	vn_write_all(STDERR_FILENO, program_invocation_short_name,
		     strlen(program_invocation_short_name));
	vn_write_all(STDERR_FILENO, message, strlen(message));
	_exit(EXIT_FAILURE);
}

static int read_bytes(struct model_file *file, const char *path)
{
	struct stat status;
	int fd, err;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return vn_file_read(path, &file->bytes);
	fd = vn_file_open(path, O_RDONLY);
	err = fd < 0 ? fd : vn_map_file(fd, &file->bytes);
	if (!err) {
		file->fd = fd;
		return 0;
	}
	if (fd >= 0)
		close(fd);
	return vn_fail(err, "cannot read %s: %s", path, strerror(-err));
}

static void release_bytes(struct vn_blob *bytes, int fd)
{
	if (fd < 0) {
		free(bytes->data);
		return;
	}
	vn_unmap_file(bytes);
	close(fd);
}

/* The name decides only where the contents are too damaged to. */
static bool is_vneff(const char *path, const void *data, size_t size)
{
	return vneff_recognise(data, size) || has_suffix(path, ".vneff");
}

int model_file_open(struct model_file *file, struct source *source)
{
	const char *path = source->path;
	char start[64] = "";
	struct stat status;
	int err;

	*file = (struct model_file){ source, .fd = -1 };
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = end_on_shrunken_file },
		  &usual_bus_action);
	/* Without mapping it all, which might not fit. */
	if (!stat(path, &status) && status.st_size > VN_MAX_ONNX_SIZE &&
	    vn_file_read_line(path, start, sizeof(start)) && !is_vneff(path, start, strlen(start)))
		return vn_fail(-EBADMSG, "%s: " VN_ONNX_TOO_LARGE, path);
	err = read_bytes(file, path);
	file->is_vneff = !err && is_vneff(path, file->bytes.data, file->bytes.size);
	return err;
}

void model_file_close(struct model_file *file)
{
	progress_end();
	vn_compiled_free(file->compiled);
	vneff_free(&file->lender);
	arrays_free(&file->source->constants);
	release_bytes(&file->bytes, file->fd);
	sigaction(SIGBUS, &usual_bus_action, NULL);
}

static struct {
	char text[512];
	bool printed;
} notices[VN_NOTICES];

static void keep_notice(enum vn_notice kind, const char *text)
{
	if (!*notices[kind].text)
		vn_escape(notices[kind].text, sizeof(notices[kind].text), text);
}

const char *model_notice(enum vn_notice kind)
{
	return *notices[kind].text ? notices[kind].text : NULL;
}

/* Only of a model that compiles, since a refusal is one line. */
static void print_notices(void)
{
	for (enum vn_notice kind = 0; kind < VN_NOTICES; kind++) {
		if (!model_notice(kind) || notices[kind].printed)
			continue;
		progress_end();
		fprintf(stderr, "%s: note: %s\n", program_invocation_short_name,
			model_notice(kind));
		notices[kind].printed = true;
	}
}

/* Gives each constant the type of its input. The compiler refuses one that has no input. */
static int convert_constants(const struct vn_interface *interface, void *context)
{
	struct arrays *constants = context;
	int err = 0;

	for (struct array *array = constants->at; array < constants->at + constants->count;
	     array++) {
		for (const struct array *earlier = constants->at; earlier < array; earlier++)
			if (!strcmp(earlier->name, array->name))
				return usage_error("--const gives '%s' twice", array->name);
		array_find_declaration(array, interface);
		for (size_t i = 0; i < interface->input_count && !err; i++)
			if (!strcmp(interface->inputs[i].name, array->name) &&
			    interface->inputs[i].dtype)
				err = array_convert(array, array->name, interface->inputs[i].dtype);
	}
	return err;
}

static int freeze_inputs(struct model_file *file)
{
	static struct vn_frozen_input frozen[VNEFF_MAX_TENSORS];
	struct arrays *constants = &file->source->constants;
	int err = constants->count ?
			  vn_describe(&file->bytes, &file->options, convert_constants, constants) :
			  0;

	for (size_t i = 0; i < constants->count; i++)
		frozen[i] = (struct vn_frozen_input){ array_shape(&constants->at[i]),
						      constants->at[i].npy.data };
	file->options.frozen = frozen;
	file->options.frozen_count = constants->count;
	return err;
}

/* Its tables say all that the compiler needs. */
static int read_lender(struct vneff *lender, const char *path)
{
	int fd = vn_file_open(path, O_RDONLY | O_NONBLOCK), err;
	struct vneff_file file;

	if (fd < 0)
		return vn_fail(fd, "cannot read %s: %s", path, strerror(-fd));
	if (vneff_in_file(&file, fd))
		err = vn_fail(-EINVAL, "--borrow takes a regular file; save the model as one");
	else
		err = vneff_read(lender, &file);
	close(fd);
	if (!err && vneff_borrows(lender))
		err = vn_fail(-EINVAL, "it borrows its own weights; pass the model that has them");
	else if (!err && lender->version == 1)
		err = vn_fail(-EINVAL, "it has format 1, which cannot lend; compile it again");
	return err ? vn_fail_at(err, "%s", path) : 0;
}

int model_file_borrow(struct model_file *file, const char *path)
{
	vneff_free(&file->lender);
	file->options.lender = path ? &file->lender : NULL;
	return path ? read_lender(&file->lender, path) : 0;
}

static int blame_source(const struct source *source, int err)
{
	return err && err != -EUSAGE ? vn_fail_at(err, "%s", source->path) : err;
}

/* So that a damaged or foreign one is refused as such, and by its name. Loading checks the weights. */
static int check_tables(const struct model_file *file)
{
	struct vneff model;
	int err = vneff_read(&model, &vneff_in_memory(file->bytes.data, file->bytes.size));

	vneff_free(&model);
	return blame_source(file->source, err);
}

static int check_vneff(const struct model_file *file)
{
	int err = check_tables(file);

	if (err)
		return err;
	return blame_source(file->source, source_refuse_options(file->source));
}

static int refuse_vneff(const struct model_file *file)
{
	int err = check_tables(file);

	if (err)
		return err;
	return vn_fail(-EINVAL, "%s is compiled already; pass the .onnx", file->source->path);
}

int model_file_compile(struct model_file *file)
{
	const struct source *source = file->source;
	int err;

	if (file->is_vneff)
		return refuse_vneff(file);
	file->options = (struct vn_compile_options){
		.name = basename(source->path),
		.path = source->path,
		.is_mapped = file->fd >= 0,
		.dims = source->dims,
		.dim_count = source->dim_count,
		.shapes = source->shapes,
		.shape_count = source->shape_count,
		.states = source->states,
		.state_count = source->state_count,
		.lends = source->lends,
		.shapes_are_of_data = source->shapes_are_of_data,
		.no_winograd = source->no_winograd,
		.findings = source->findings,
		.await_findings = source->await_findings,
		.seed = source->seed,
		.notice = keep_notice,
		.precision = source->precision,
		.weights = source->weights,
		.cores = source->cores,
		.max_tokens = source->max_tokens,
		.print_after = source->print_after,
		.opened = source->opened,
		.needs_frozen = failure_note_freezing,
		.progress = !source->print_after && progress_start() ? progress_show : NULL,
	};
	err = model_file_borrow(file, source->lender);
	if (err)
		return err;
	err = freeze_inputs(file);
	if (!err)
		err = vn_compile(&file->bytes, &file->options, &file->compiled);
	if (!err && !source->prints_json)
		print_notices();
	return blame_source(source, err);
}

static int take_vneff(struct model_file *file, struct vneff_file *vneff)
{
	int err = check_vneff(file);

	if (err)
		return err;
	*vneff = (struct vneff_file){ file->bytes.data, file->bytes.size, file->fd };
	file->bytes = (struct vn_blob){};
	file->fd = -1;
	return 0;
}

static int make_vneff(struct model_file *file, struct vneff_file *vneff)
{
	struct vn_blob bytes;
	int err = model_file_compile(file);

	if (err)
		return err;
	err = vn_compiled_bytes(file->compiled, &bytes);
	*vneff = vneff_in_memory(bytes.data, bytes.size);
	vn_compiled_free(file->compiled);
	file->compiled = NULL;
	return blame_source(file->source, err);
}

int model_file_vneff(struct model_file *file, struct vneff_file *vneff)
{
	return file->is_vneff ? take_vneff(file, vneff) : make_vneff(file, vneff);
}

int open_vneff(struct source *source, struct vneff_file *vneff)
{
	struct model_file file;
	int err = model_file_open(&file, source);

	if (!err)
		err = model_file_vneff(&file, vneff);
	model_file_close(&file);
	return err;
}

void close_vneff(const struct vneff_file *vneff)
{
	release_bytes(&(struct vn_blob){ (void *)vneff->data, vneff->size }, vneff->fd);
}
