// SPDX-License-Identifier: MIT
#include "tools/shared/failure.h"

#include <string.h>

#include "tools/shared/command.h"
#include "tools/shared/json.h"

static json_t *facts;

/* What was noted first is nearest to the cause, and stays. */
static json_t *note(const char *key, json_t *value)
{
	if (!facts)
		facts = json_object();
	if (json_object_get(facts, key))
		json_decref(value);
	else
		json_object_set_new(facts, key, value);
	return json_object_get(facts, key);
}

static void note_message(void)
{
	note("message", json_stringn(vn_error(), vn_error_cause_length()));
}

void failure_set_kind(const char *kind)
{
	note("kind", json_string(kind));
}

void failure_note_freezing(const char *input)
{
	failure_set_kind("freeze");
	json_array_append_new(note("inputs", json_array()), json_text(input));
}

void failure_blame_array(const char *kind, const char *name, const char *numpy_type)
{
	if (!name)
		return;
	failure_set_kind(kind);
	note_message();
	note("constant", json_text(name));
	if (numpy_type)
		note("dtype", json_string(numpy_type));
}

static const char *kind_of(int err)
{
	switch (-err) {
	case EUSAGE:
		return "usage";
	case EINVAL:
		return "invalid";
	case EBADMSG:
		return "damaged";
	case ENOTSUP:
	case EPROTONOSUPPORT:
		return "unsupported";
	default:
		return "system";
	}
}

static bool wants_json(int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		if (!strcmp(argv[i], "--json"))
			return true;
	return false;
}

int failure_report(int argc, char **argv, int err)
{
	if (!err || err == -EHELP || err == -EVERSION || !wants_json(argc, argv))
		return err;
	failure_set_kind(kind_of(err));
	note_message();
	print_json(json_pack("{s:O}", "error", facts));
	return err;
}
