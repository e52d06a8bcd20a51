// SPDX-License-Identifier: MIT
/* The grammar of visible cores and devices. An input is their number, and then the text. */
#include "common/core_list.h"
#include "fuzz.h"

/* By another road than the parser's: in a text that it accepts, whatever is no digit divides. */
static bool is_named(const char *text, unsigned int id)
{
	while (*(text += strcspn(text, "0123456789"))) {
		char *rest;
		unsigned long first = strtoul(text, &rest, 10), last = first;

		rest += strspn(rest, " \t\r\n");
		if (*rest == '-')
			last = strtoul(rest + 1, &rest, 10);
		if (id >= first && id <= last)
			return true;
		text = rest;
	}
	return false;
}

static void check(int err, const char *text, unsigned int total, const struct vn_core_list *list)
{
	unsigned int count = 0;

	if (err) {
		must(err == -EINVAL);
		must_explain();
		return;
	}
	for (unsigned int id = 0; id < VN_MAX_LISTED_CORES; id++)
		if (is_named(text, id))
			must(id < total && count < list->count && list->ids[count++] == id);
	must(count == list->count);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	unsigned int total = take(&input, u16) % (2 * VN_MAX_LISTED_CORES);
	char *text = strndup((const char *)input.data, input.size);
	struct vn_core_list list;
	int err;

	must(text);
	check(vn_parse_cores(text, total, true, &list), text, total, &list);

	err = vn_parse_cores(text, total, false, &list);
	check(err, text, total, &list);
	must(err || !list.count || list.ids[list.count - 1] - list.ids[0] == list.count - 1);

	err = vn_parse_devices(text, total, &list);
	if (strcasecmp(text, "all") != 0)
		check(err, text, total, &list);
	else
		must(!err && list.count == min_t(unsigned int, total, VN_MAX_LISTED_CORES));
	free(text);
	return 0;
}
