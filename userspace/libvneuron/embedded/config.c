// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/config.h"

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"

#define BLANKS " \t"

static char *trim(char *text)
{
	char *end;

	text += strspn(text, BLANKS);
	end = text + strlen(text);
	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text;
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

/* A '#' within a word is part of it, as in a shell. */
static void drop_comment(char *line)
{
	for (char *at = line; *at; at++) {
		if (*at == '#' && (at == line || strchr(BLANKS, at[-1]))) {
			*at = '\0';
			return;
		}
	}
}

static int read_setting(struct vn_config *config, char *line)
{
	char known[VN_PROFILE_LIST_SIZE], *key, *value = line;

	drop_comment(line);
	key = trim(strsep(&value, "="));
	if (!*key && !value)
		return 0;
	if (!value || (strcmp(key, "profile") != 0 && strcmp(key, "state_dir") != 0))
		return vn_fail(-EINVAL,
			       "'%s' is no setting; write 'state_dir = PATH' or 'profile = NAME'",
			       key);
	value = unquote(trim(value));

	if (!strcmp(key, "profile")) {
		config->profile = vn_profile_find(value);
		if (!config->profile)
			return vn_fail(-EINVAL, "'%s' is no profile; choose from %s", value,
				       vn_profile_list(known));
	} else if (*value != '/' || strlen(value) >= sizeof(config->state_dir)) {
		return vn_fail(-EINVAL, "state_dir is '%s'; make it an absolute path", value);
	} else {
		strscpy(config->state_dir, value, sizeof(config->state_dir));
	}
	return 0;
}

static int read_lines(struct vn_config *config, char *text, const char *path)
{
	if (!strncmp(text, VN_BYTE_ORDER_MARK, strlen(VN_BYTE_ORDER_MARK)))
		text += strlen(VN_BYTE_ORDER_MARK);
	for (unsigned int number = 1; *text; number++) {
		char *line = text, *end = line + strcspn(line, "\r\n");
		int err;

		text = end + (strncmp(end, "\r\n", 2) ? *end != '\0' : 2);
		*end = '\0';
		err = read_setting(config, line);
		if (err)
			return vn_fail_at(err, "%s:%u", path, number);
	}
	return 0;
}

int vn_config_read(struct vn_config *config, const char *path)
{
	struct vn_blob file;
	int err = vn_file_read(path, &file);

	*config = (struct vn_config){};
	if (err)
		return err == -ENOENT ? 0 : err;
	if (strlen(file.data) != file.size)
		err = vn_fail(-EINVAL, "%s holds zero bytes, as UTF-16 does; save it as UTF-8",
			      path);
	else
		err = read_lines(config, file.data, path);
	free(file.data);
	return err;
}
