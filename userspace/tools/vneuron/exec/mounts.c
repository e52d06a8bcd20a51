// SPDX-License-Identifier: MIT
/* A mount namespace of our own, and adding to folders in it that we may not write. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "tools/vneuron/exec/exec.h"

static const struct {
	const char *path, *name, *forbidding, *allowing;
} switches[] = {
	{ "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
	  "kernel.apparmor_restrict_unprivileged_userns", "1", "0" },
	{ "/proc/sys/kernel/unprivileged_userns_clone", "kernel.unprivileged_userns_clone", "0",
	  "1" },
	{ "/proc/sys/user/max_user_namespaces", "user.max_user_namespaces", "0", "15000" },
};

static int explain_refusal(int err)
{
	char line[32];

	vn_error_set(
		"this kernel does not let us make a user namespace with mounts of its own (%s); ",
		strerror(-err));
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		if (vn_file_read_line(switches[i].path, line, sizeof(line)) &&
		    !strcmp(line, switches[i].forbidding)) {
			vn_error_append("allow that with 'sudo sysctl %s=%s', or run this as root",
					switches[i].name, switches[i].allowing);
			return err;
		}
	}
	vn_error_append("run this as root and outside any chroot, or start the container with "
			"'--security-opt seccomp=unconfined --security-opt apparmor=unconfined'");
	return err;
}

static int write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	int err = fd < 0 ? vn_errno() : vn_write_all(fd, text, strlen(text));

	if (fd >= 0)
		close(fd);
	return err;
}

/* The user stays who they are, and so the command starts with no capability. */
static int enter_user_namespace(void)
{
	char users[32], groups[32];

	snprintf(users, sizeof(users), "%1$u %1$u 1", geteuid());
	snprintf(groups, sizeof(groups), "%1$u %1$u 1", getegid());
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS))
		return vn_errno();
	return write_setting("/proc/self/setgroups", "deny")	  ?:
		       write_setting("/proc/self/uid_map", users) ?:
		       write_setting("/proc/self/gid_map", groups);
}

int enter_private_mounts(void)
{
	int err = unshare(CLONE_NEWNS) ? enter_user_namespace() : 0;

	/* What the host mounts later still comes in, and nothing goes out. */
	if (!err && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		err = vn_errno();
	return err ? explain_refusal(err) : 0;
}

int made(int result, const char *path)
{
	return result < 0 ? vn_fail(vn_errno(), "cannot make %s for the command: %m", path) : 0;
}

int mount_at(const char *target, const char *source, const char *type, unsigned long flags,
	     const char *options)
{
	return made(mount(source, target, type, flags, options), target);
}

int graft(const char *target, const char *source, mode_t type)
{
	int failed;

	/* readdir() gives the type of what lies below. Since Linux 5.8 anyone may make device 0:0. */
	if (S_ISDIR(type))
		failed = !!mkdir(target, 0755);
	else
		failed = (!S_ISCHR(type) || mknod(target, S_IFCHR, 0)) && mknod(target, S_IFREG, 0);
	return made(-failed, target) ?: mount_at(target, source, NULL, MS_BIND | MS_REC, NULL);
}

static int carry_over(int old, const char *folder, const char *name)
{
	char source[PATH_MAX] = "", target[PATH_MAX];
	struct stat status;

	snprintf(target, sizeof(target), "%s/%s", folder, name);
	/* It has gone meanwhile, or is a mount that is not ours to look at. */
	if (fstatat(old, name, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (S_ISLNK(status.st_mode))
		return made((int)readlinkat(old, name, source, sizeof(source) - 1), target) ?:
			       made(symlink(source, target), target);
	snprintf(source, sizeof(source), "/proc/self/fd/%d/%s", old, name);
	return graft(target, source, status.st_mode);
}

int open_up(const char *folder, const char *omitted)
{
	int old = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), count, err;
	struct dirent **entries;

	count = old < 0 ? -1 : scandir(folder, &entries, NULL, NULL);
	if (count < 0)
		return vn_fail(vn_errno(), "cannot read %s, which the instance needs: %m", folder);
	err = mount_at(folder, "vneuron", "tmpfs", MS_NOSUID, "mode=755");
	while (count--) {
		const char *name = entries[count]->d_name;

		if (!err && fnmatch("?(.).", name, FNM_EXTMATCH) &&
		    fnmatch(omitted, name, FNM_EXTMATCH))
			err = carry_over(old, folder, name);
		free(entries[count]);
	}
	free(entries);
	return err ?: old;
}

int seal(const char *folder)
{
	return mount_at(folder, NULL, NULL, MS_REMOUNT | MS_BIND | MS_NOSUID | MS_RDONLY, NULL);
}
