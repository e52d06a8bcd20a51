// SPDX-License-Identifier: MIT
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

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

void *map_small_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

void must_explain(void)
{
	must(*vn_error());
	for (const char *at = vn_error(); *at; at++)
		must((u8)*at >= ' ' && *at != '\x7f');
	vn_error_set("%s", "");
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
