// SPDX-License-Identifier: MIT
#include "common/core_list.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/settings.h"
#include "common/text.h"

#define BLANKS " \t\r\n"
/* So that a long token leaves room for the remedy. */
#define LONGEST_QUOTE 64

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Starts the message with the token at @token, which is not blank. */
static void quote(const char *token)
{
	size_t length = strcspn(token, ",");

	while (length && strchr(BLANKS, token[length - 1]))
		length--;
	vn_error_set("'%.*s%s' ", (int)min_t(size_t, length, LONGEST_QUOTE), token,
		     length > LONGEST_QUOTE ? "..." : "");
}

#define refuse(token, ...) (quote(token), vn_error_append(__VA_ARGS__), -EINVAL)

/* A number of any length is an id, if only an unknown one. */
static bool scan_id(const char **text, u64 *id)
{
	const char *start = skip_blanks(*text);
	size_t digits = strspn(start, "0123456789");

	*text = skip_blanks(start + digits);
	if (!vn_scan_number(&start, UINT64_MAX, id))
		*id = UINT64_MAX;
	return digits;
}

/* Points @named_by at @token for each id that it names. @kind is what they are the ids of. */
static int read_token(const char *token, const char *kind, unsigned int total,
		      const char **named_by)
{
	const char *rest = token;
	u64 first, last;
	bool valid;

	if (!*token || *token == ',')
		return vn_fail(-EINVAL, "an item is empty (''); remove the spare comma");
	valid = scan_id(&rest, &first);
	last = first;
	if (valid && *rest == '-') {
		rest++;
		valid = scan_id(&rest, &last);
	}
	if (!valid || (*rest && *rest != ','))
		return refuse(token, "is neither a %s nor a range; write them like 0,1 or 0-3",
			      kind);
	if (max(first, last) >= total)
		return refuse(token, "names a %s that is not there; this process sees 0 to %d",
			      kind, (int)total - 1);
	if (first > last)
		return refuse(token, "is a reversed range; write %llu-%llu", last, first);
	for (u64 id = first; id <= last; id++)
		named_by[id] = token;
	return 0;
}

static int parse(const char *text, const char *kind, unsigned int total, bool allow_gaps,
		 struct vn_core_list *list)
{
	const char *named_by[VN_MAX_LISTED_CORES] = {};

	total = min_t(unsigned int, total, VN_MAX_LISTED_CORES);
	list->count = 0;
	if (!*skip_blanks(text))
		return 0;
	do {
		int err = read_token(skip_blanks(text), kind, total, named_by);

		if (err)
			return err;
		text += strcspn(text, ",");
	} while (*text++);

	for (unsigned int id = 0; id < total; id++) {
		if (!named_by[id])
			continue;
		if (list->count && !named_by[id - 1] && !allow_gaps)
			return refuse(
				named_by[id],
				"leaves a gap after core %u, which AWS's runtime refuses; name "
				"cores in a row, or set VNEURON_ALLOW_CORE_GAPS=1",
				list->ids[list->count - 1]);
		list->ids[list->count++] = id;
	}
	return 0;
}

int vn_parse_cores(const char *text, unsigned int total, bool allow_gaps, struct vn_core_list *list)
{
	return parse(text, "core", total, allow_gaps, list);
}

int vn_parse_devices(const char *text, unsigned int total, struct vn_core_list *list)
{
	if (strcasecmp(text, "all") != 0)
		return parse(text, "device", total, true, list);
	for (list->count = 0; list->count < min_t(unsigned int, total, VN_MAX_LISTED_CORES);
	     list->count++)
		list->ids[list->count] = list->count;
	return 0;
}

int vn_read_visible_cores(unsigned int total, struct vn_core_list *list)
{
	const char *text = secure_getenv(VN_VISIBLE_CORES);
	bool allow_gaps = false;

	if (!text)
		return 0;
	if (vn_read_flag("VNEURON_ALLOW_CORE_GAPS", &allow_gaps))
		return -EINVAL;
	if (vn_parse_cores(text, total, allow_gaps, list))
		return vn_fail_at(-EINVAL, VN_VISIBLE_CORES " is '%.256s'", text);
	return 1;
}

int vn_read_visible_devices(unsigned int total, struct vn_core_list *list)
{
	const char *text = secure_getenv(VN_VISIBLE_DEVICES);
	int err = vn_parse_devices(text && *text ? text : "all", total, list);

	if (!err && !list->count)
		err = vn_fail(-EINVAL, "name a device, or unset it");
	return err ? vn_fail_at(err, VN_VISIBLE_DEVICES " is '%.256s'", text) : 0;
}
