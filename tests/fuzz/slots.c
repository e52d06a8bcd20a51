// SPDX-License-Identifier: MIT
#include "slots.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

/* As far as an index that has wrapped at 32 bits can reach. */
#define GUARD (1ULL << 35)

static u64 slack_of(u64 size)
{
	return round_up(size, PAGE) - size;
}

static u8 *map_guarded(u64 size)
{
	u8 *start = mmap(NULL, size + 2 * GUARD, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	must(start != MAP_FAILED);
	start += GUARD;
	must(!mprotect(start, size, PROT_READ | PROT_WRITE));
	madvise(start, size, MADV_NOHUGEPAGE);
	ASAN_POISON_MEMORY_REGION(start + size, slack_of(size));
	return start;
}

u8 *slot_new(u64 size, struct input pattern)
{
	u64 filled = min_t(u64, size, pattern.size);
	u8 *slot;

	if (size > SMALL_SLOT)
		return map_guarded(size);
	slot = calloc(1, size ?: 1);
	must(slot);
	memcpy(slot, pattern.data, filled);
	for (; filled && filled < size; filled *= 2)
		memcpy(slot + filled, slot, min(filled, size - filled));
	return slot;
}

void slot_free(u8 *slot, u64 size)
{
	if (size <= SMALL_SLOT) {
		free(slot);
		return;
	}
	ASAN_UNPOISON_MEMORY_REGION(slot + size, slack_of(size));
	munmap(slot - GUARD, size + 2 * GUARD);
}
