// SPDX-License-Identifier: MIT
/* The small files and texts that users hand over. An input's first byte says which the rest is. */
#include <netdb.h>
#include <sys/stat.h>

#include "common/cgroup.h"
#include "daemon/config.h"
#include "fuzz.h"
#include "libvneuron/embedded/config.h"
#include "tools/shared/files/arrays.h"
#include "tools/vneuron-runc/wide_json.h"

/* neuron-monitor's, under another name than the daemon's. */
struct job;
int monitor_config_read(const char *path, struct job **jobs);
void config_free(struct job *jobs);

DECLARE_WRAPPED(getaddrinfo);

/* No name that an input makes up goes to a name server. */
int WRAP(getaddrinfo)(const char *host, const char *port, const struct addrinfo *hints,
		      struct addrinfo **found)
{
	struct addrinfo numeric = *hints;

	numeric.ai_flags |= AI_NUMERICHOST;
	return REAL(getaddrinfo)(host, port, &numeric, found);
}

static int try_machine(struct input input)
{
	struct vn_config machine = {};

	return vn_config_read(&machine, file_with("vneuron.conf", input));
}

static int try_daemon(struct input input)
{
	static struct config defaults;

	if (!defaults.queue_size)
		defaults = config;
	config = defaults;
	return config_read(file_with("neuron-rtd.config", input), NULL);
}

static int try_monitor(struct input input)
{
	struct job *jobs = NULL;
	int err = monitor_config_read(file_with("monitor.json", input), &jobs);

	config_free(jobs);
	return err;
}

/* What it reads, it must write, and read again as the same. */
static int try_container(struct input input)
{
	json_t *first = NULL, *second = NULL;
	int err = wide_json_read(file_with("config.json", input), &first);

	if (!err) {
		must(!wide_json_write(private_path("again.json"), first));
		must(!wide_json_read(private_path("again.json"), &second) &&
		     json_equal(first, second));
	}
	json_decref(first);
	json_decref(second);
	return err;
}

static int try_archive(struct input input)
{
	static struct arrays arrays;
	int err = arrays_read(&arrays, NULL, file_with("arrays.npz", input));

	for (unsigned int i = 0; i < arrays.count && !err; i++) {
		arrays.at[i].is_as_declared = true;
		err = array_convert(&arrays.at[i], "x", 1 + (input.size + i) % VNEURON_DTYPE_BOOL);
	}
	arrays_free(&arrays);
	arrays.count = 0;
	return err;
}

static int try_cgroup(struct input input)
{
	static const char *const names[] = {
		"cpu.max",     "memory.max",	       "memory.current",
		"memory.stat", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
	};

	mkdir(private_path("cpu"), 0700);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		file_with(names[i], take_bytes(&input, take(&input, u8) % 32));
	/* Or it could name a folder outside. */
	if (memmem(input.data, input.size, "..", 2))
		return 0;
	must(vn_cgroup_cpus(file_with("cgroup", input), private_folder()));
	vn_cgroup_memory(private_path("cgroup"), private_folder());
	return 0;
}

static int try_text(struct input input)
{
	char *text = strndup((const char *)input.data, input.size);
	size_t room = 1 + input.size % 64;
	char *escaped = malloc(room);
	struct address address;
	int err;

	must(text && escaped);
	vn_escape(escaped, room, text);
	must(vn_is_utf8(escaped) && !strchr(escaped, '\n'));
	err = address_parse(&address, text);
	must(err || *address_text(&address).s);
	free(escaped);
	free(text);
	return err;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static int (*const parsers[])(struct input) = { try_machine,   try_daemon,  try_monitor,
							try_container, try_archive, try_cgroup,
							try_text };
	struct input input = { data, size };
	u8 choice = take(&input, u8);

	if (parsers[choice % ARRAY_SIZE(parsers)](input))
		must_explain();
	return 0;
}
