// SPDX-License-Identifier: MIT
#include "daemon/ids.h"

#include <string.h>
#include <unistd.h>

#include "common/error.h"

/* Above what release 0.1 gave out, and positive for a client that has only signed integers. */
#define FIRST_HANDLE (1U << 24)
#define LAST_HANDLE INT32_MAX
/* Serials start below twice this, and so stay exact for a client that has only doubles. */
#define FIRST_SERIAL BIT_ULL(51)

static u32 handle;
static u64 serial;

int ids_init(void)
{
	u64 chance[2];

	if (getentropy(chance, sizeof(chance)))
		return vn_fail(vn_errno(), "cannot get random numbers: %s; allow getrandom()",
			       strerror(errno));
	handle = FIRST_HANDLE + chance[0] % (LAST_HANDLE - FIRST_HANDLE);
	serial = FIRST_SERIAL + chance[1] % FIRST_SERIAL;
	return 0;
}

u32 ids_next_handle(void)
{
	handle = handle == LAST_HANDLE ? FIRST_HANDLE : handle + 1;
	return handle;
}

u64 ids_next_serial(void)
{
	return ++serial;
}
