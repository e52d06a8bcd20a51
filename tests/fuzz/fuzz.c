// SPDX-License-Identifier: MIT
#include "fuzz.h"

#include <unistd.h>

static _Thread_local u64 random_state;
static char state_folder[] = "/tmp/vneuron-fuzz.XXXXXX";

struct input take_bytes(struct input *input, size_t size)
{
	struct input taken = { input->data, min(size, input->size) };

	input->data += taken.size;
	input->size -= taken.size;
	return taken;
}

void take_into(struct input *input, void *value, size_t size)
{
	struct input taken = take_bytes(input, size);

	memset(value, 0, size);
	memcpy(value, taken.data, taken.size);
}

struct vn_blob copy_of(const void *data, size_t size)
{
	struct vn_blob blob = { malloc(size ?: 1), size };

	must(blob.data);
	if (size)
		memcpy(blob.data, data, size);
	return blob;
}

void must_explain(void)
{
	must(*vn_error());
	for (const char *at = vn_error(); *at; at++)
		must((u8)*at >= ' ' && *at != '\x7f');
	vn_error_set("%s", "");
}

void seed_random(unsigned int seed)
{
	random_state = seed;
}

u32 random_below(u32 limit)
{
	random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (random_state >> 32) * limit >> 32;
}

s64 vary(s64 old)
{
	switch (random_below(6)) {
	case 0:
		return (s64)random_below(20) - 3;
	case 1:
		return (s64)((u64)old + random_below(9) - 4);
	case 2:
		return (s64)(0 - (u64)old);
	case 3:
		return random_below(2) ? old / 2 : (s64)((u64)old * 2);
	case 4:
		return (s64)(BIT_ULL(random_below(11)) + random_below(3) - 1);
	default:
		return (s64)(BIT_ULL(random_below(4) ? random_below(33) : 63) - random_below(2));
	}
}

static void remove_state(void)
{
	char ledger[sizeof(state_folder) + sizeof("/ledger")];

	snprintf(ledger, sizeof(ledger), "%s/ledger", state_folder);
	unlink(ledger);
	rmdir(state_folder);
}

void use_private_machine(void)
{
	must(mkdtemp(state_folder) && !atexit(remove_state));
	setenv("VNEURON_BACKEND", "embedded", 1);
	setenv("VNEURON_STATE_DIR", state_folder, 1);
	setenv("VNEURON_CONFIG_DIR", state_folder, 1);
	setenv("VNEURON_PROFILE", "inf1.xlarge", 1);
	setenv("VNEURON_THREADS", "1", 1);
	setenv("VNEURON_HUGEPAGES", "off", 1);
}
