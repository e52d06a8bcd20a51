// SPDX-License-Identifier: MIT
#include "common/own_folder.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"

/* Not under TMPDIR or XDG_RUNTIME_DIR, which differ between one user's logins and jobs. */
int vn_make_own_folder(char path[VN_OWN_FOLDER_SIZE])
{
	struct stat status;

	snprintf(path, VN_OWN_FOLDER_SIZE, "/tmp/vneuron-%u", geteuid());
	if ((mkdir(path, 0700) && errno != EEXIST) || lstat(path, &status))
		return vn_fail(vn_errno(),
			       "cannot use the state folder %s: %m; mend that" VN_OR_ANOTHER_FOLDER,
			       path);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
		return vn_fail(
			-EACCES,
			"the state folder %s is not private to you; remove it" VN_OR_ANOTHER_FOLDER,
			path);
	return 0;
}
