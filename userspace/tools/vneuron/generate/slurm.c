// SPDX-License-Identifier: MIT
/* Describing this machine to Slurm, and putting the files in place. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "tools/vneuron/generate/generate.h"

/* Slurm's files have no way to quote the rest. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
/* The last line, so that a file to which anything has been added is no longer ours. */
#define MARK "# Made by 'vneuron generate slurm', which replaces it while this is its last line.\n"

static const struct slurm_file {
	const char *name;
	mode_t mode;
	void (*print)(FILE *out, const struct slurm_node *node);
} files[] = {
	{ "gres.conf", 0644, print_gres_conf },
	{ "nodes.conf", 0644, print_node_conf },
	{ "task-prolog", 0755, print_task_prolog },
};

struct request {
	struct slurm_node node;
	const char *output;
};

static int handle(void *context, int letter, char *argument)
{
	struct request *request = context;

	if (letter == 'c')
		return parse_count("--cpus", argument, 1, UINT16_MAX - 2, &request->node.cpus);
	if (letter == 'o') {
		request->output = argument;
		return 0;
	}
	if (!*argument || argument[strspn(argument, PLAIN "[],")])
		return usage_error("--nodes takes names such as node[1-16], not '%s'", argument);
	request->node.names = argument;
	return 0;
}

static int describe_devices(struct slurm_node *node, struct host_nodes *host)
{
	struct vneuron *machine;
	int err = from_runtime(vneuron_open(&machine));

	if (err)
		return err;
	err = from_runtime(vneuron_query(machine, 0, VNEURON_QUERY_DEVICE, &node->device,
					 sizeof(node->device), 1));
	node->device_count = vneuron_device_count(machine);
	if (err >= 0 && !strcmp(vneuron_backend(machine), "kernel")) {
		err = find_host_nodes(host);
		node->host = host;
		node->device_count = err ? 0 : host->count;
	}
	vneuron_close(machine);
	return min(err, 0);
}

/* A gres.conf that is there already may describe real GPUs. */
static int check_is_ours(const char *path)
{
	struct vn_blob old;
	int err;

	if (access(path, F_OK))
		return 0;
	err = vn_file_read(path, &old);
	if (err)
		return err;
	if (strcmp(strstr(old.data, MARK) ?: "", MARK) != 0)
		err = vn_fail(-EEXIST,
			      "%s was not made by this command, or has been added to; move it "
			      "away, or leave out --output and merge by hand",
			      path);
	free(old.data);
	return err;
}

static int stage(struct vn_staged_file *staged, const struct slurm_file *file,
		 const struct slurm_node *node)
{
	struct vn_blob text = {};
	FILE *out = open_memstream((char **)&text.data, &text.size);
	char path[PATH_MAX + NAME_MAX];
	int err;

	if (!out)
		return vn_out_of_memory();
	file->print(out, node);
	fputs(MARK, out);
	snprintf(path, sizeof(path), "%s/%s", node->folder, file->name);
	err = fclose(out) ? vn_out_of_memory() : check_is_ours(path);
	if (!err)
		err = vn_file_stage(staged, path, &text, 1);
	/* Every user's job reads them, whatever the umask. */
	if (!err)
		err = vn_file_set_mode(staged, file->mode);
	free(text.data);
	return err;
}

static int link_stand_ins(const struct slurm_node *node)
{
	if (node->folder[strspn(node->folder, PLAIN "/")])
		return vn_fail(-EINVAL,
			       "gres.conf cannot name files in '%s'; choose a folder whose path "
			       "has only letters, digits and ._-",
			       node->folder);
	for (unsigned int id = 0; id < node->device_count; id++) {
		char path[PATH_MAX + NAME_MAX], target[PATH_MAX];

		snprintf(path, sizeof(path), "%s/neuron%u", node->folder, id);
		if (realpath(path, target) && !strcmp(target, STAND_IN_DEVICE))
			continue;
		if (symlink(STAND_IN_DEVICE, path))
			return vn_fail(vn_errno(), "cannot make the link %s: %m", path);
	}
	return 0;
}

static int save(struct slurm_node node, const char *output)
{
	struct vn_staged_file staged[ARRAY_SIZE(files)] = {};
	char folder[PATH_MAX];
	int err = 0;

	if ((mkdir(output, 0755) && errno != EEXIST) || !realpath(output, folder))
		return vn_fail(vn_errno(), "cannot make the folder %s: %m", output);
	node.folder = folder;
	for (size_t i = 0; i < ARRAY_SIZE(files) && !err; i++)
		err = stage(&staged[i], &files[i], &node);
	if (!err && !node.host)
		err = link_stand_ins(&node);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (!err)
			err = vn_file_commit(&staged[i]);
		vn_file_discard(&staged[i]);
	}
	return err;
}

int generate_slurm(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "nodes", required_argument, NULL, 'n' },
		{ "cpus", required_argument, NULL, 'c' },
		{},
	};
	char name[HOST_NAME_MAX + 1] = "localhost";
	struct request request = {
		.node = { .names = name,
			  .cpus = sysconf(_SC_NPROCESSORS_ONLN),
			  .folder = "/etc/slurm" },
	};
	struct host_nodes host;
	int err = parse_options(argc, argv, "o:", options, handle, &request);

	if (err)
		return err;
	err = no_operands(argc, argv);
	if (err)
		return err;
	err = describe_devices(&request.node, &host);
	if (err)
		return err;
	gethostname(name, sizeof(name));
	name[strcspn(name, ".")] = '\0';

	if (request.output)
		return save(request.node, request.output);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		printf("%s# ==> %s <==\n", i ? "\n" : "", files[i].name);
		files[i].print(stdout, &request.node);
	}
	return 0;
}
