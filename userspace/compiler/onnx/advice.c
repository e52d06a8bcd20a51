// SPDX-License-Identifier: MIT
/* Options in a refusal, written so that a shell reads them back as they are meant. */
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "compiler/compiler.h"

/* The rest of a message is for the file and the nodes that are put in front later. */
#define ADVICE_ENDS_BY 3072

static bool is_plain_word(const char *name)
{
	return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
				  "0123456789_-+.,:/@")];
}

/* A message shows what is not printable as \xNN, which a shell reads only between $' and '. */
static void append_quoted(const char *name, bool printable)
{
	vn_error_append("%s'", printable ? "" : "$");
	while (*name) {
		int length = (int)strcspn(name, printable ? "'" : "'\\");

		vn_error_append("%.*s", length, name);
		name += length;
		if (*name)
			vn_error_append(printable ? "'\\%c'" : "\\%c", *name++);
	}
	vn_error_append("'");
}

void vn_advise_option(const char *option, const char *name, const char *value)
{
	char shown[ADVICE_ENDS_BY];

	/* Half an option would be worse than none. The next refusal names what is left. */
	vn_escape(shown, sizeof(shown), name);
	if (strlen(vn_error()) + strlen(shown) + strlen(value) > ADVICE_ENDS_BY &&
	    strstr(vn_error(), option))
		return;

	vn_error_append(" %s ", option);
	if (is_plain_word(name))
		vn_error_append("%s", name);
	else
		append_quoted(name, !strcmp(shown, name));
	vn_error_append("=%s", value);
}
