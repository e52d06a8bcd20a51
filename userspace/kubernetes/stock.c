// SPDX-License-Identifier: MIT
#include "kubernetes/stock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/error.h"
#include "common/file.h"
#include "tools/shared/container/payload.h"

static int make_folder(const char *parent, const char *name, mode_t mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", parent, name);
	if ((mkdir(path, mode) && errno != EEXIST) || chmod(path, mode))
		return vn_fail(
			vn_errno(),
			"cannot make %s: %m; run this as root, and name the kubelet's folder with --kubelet-dir",
			path);
	return 0;
}

/* As a new file, so that running pods keep what they have. */
static int save(const char *path, mode_t mode, int (*fill)(int fd, void *context), void *context)
{
	struct vn_staged_file file;
	int err = vn_file_stage_with(&file, path, fill, context);

	if (err)
		return err;
	err = vn_file_set_mode(&file, mode) ?: vn_file_commit(&file);
	vn_file_discard(&file);
	return err;
}

static int fill_from_file(int fd, void *path)
{
	int source = open(path, O_RDONLY | O_CLOEXEC), err;
	ssize_t sent;

	if (source < 0)
		return vn_errno();
	while ((sent = sendfile(fd, source, NULL, INT_MAX)) > 0)
		;
	err = sent ? vn_errno() : 0;
	close(source);
	return err;
}

static int fill_from_text(int fd, void *text)
{
	return vn_write_all(fd, text, strlen(text));
}

static int copy_payload(struct stock *stock)
{
	char copy[PATH_MAX];
	const char *inside;
	json_t *source;
	int err = find_payload(&stock->payload);

	if (err) {
		stock->payload = NULL;
		return err;
	}
	json_object_foreach(stock->payload, inside, source) {
		snprintf(copy, sizeof(copy), "%s/files%s", stock->folder, strrchr(inside, '/'));
		err = save(copy, 0755, fill_from_file, (char *)json_string_value(source));
		if (!err && json_string_set(source, copy))
			err = vn_fail(-EINVAL, "%s is not valid UTF-8; rename it", stock->folder);
		if (err)
			return err;
	}
	return 0;
}

/* Pods run as any user. The sticky bit keeps them from removing the ledger. */
static int share_machine(const struct stock *stock)
{
	const char *chosen = getenv("VNEURON_STATE_DIR");
	char own[PATH_MAX];

	snprintf(own, sizeof(own), "%s/machine", stock->folder);
	if (chosen && *chosen)
		return make_folder(chosen, "", 01777);
	return setenv("VNEURON_STATE_DIR", own, 1) ? vn_out_of_memory() :
						     make_folder(own, "", 01777);
}

int stock_open(struct stock *stock, const char *kubelet_folder)
{
	bool with_module;
	int err = vn_module_is_wanted(&with_module);

	snprintf(stock->folder, sizeof(stock->folder), "%s" VN_PLUGIN_FOLDER, kubelet_folder);
	err = err						 ?:
		      make_folder(stock->folder, "", 0700)	 ?:
		      make_folder(stock->folder, "/files", 0755) ?:
		      make_folder(stock->folder, "/pods", 0755);
	if (!err && !with_module)
		err = share_machine(stock);
	return err ?: copy_payload(stock);
}

void stock_close(struct stock *stock)
{
	json_decref(stock->payload);
	free(stock->published);
}

int stock_publish(struct stock *stock, const struct vn_pods *pods)
{
	char path[PATH_MAX], *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	int err = 0;

	if (!stream)
		return vn_out_of_memory();
	vn_pods_print(pods, stream);
	if (fclose(stream))
		return vn_out_of_memory();
	snprintf(path, sizeof(path), "%s" VN_POD_LIST, stock->folder);
	if (!stock->published || strcmp(text, stock->published) != 0)
		err = save(path, 0644, fill_from_text, text);
	free(err ? text : stock->published);
	if (!err)
		stock->published = text;
	return err;
}

/* A container's node takes its mode from the one that the kubelet is told of. */
int stock_open_node(const struct stock *stock, struct host_node *node)
{
	if ((size_t)snprintf(node->path, sizeof(node->path), "%s/node-%u-%u", stock->folder,
			     major(node->number), minor(node->number)) >= sizeof(node->path))
		return vn_fail(-ENAMETOOLONG, "%s is too long a path for a node", stock->folder);
	if ((mknod(node->path, S_IFCHR, node->number) && errno != EEXIST) ||
	    chmod(node->path, 0666))
		return vn_fail(vn_errno(), "cannot make %s: %m; --any-user needs CAP_MKNOD",
			       node->path);
	return 0;
}
