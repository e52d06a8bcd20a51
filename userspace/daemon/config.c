// SPDX-License-Identifier: MIT
#include "daemon/config.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/log.h"
#include "protocol/rtd.h"
#include "tools/shared/command.h"
#include "tools/shared/json_file.h"

#define OUR_FOLDER "/etc/vneuron"
#define AWS_PREFIX "/opt/aws/neuron"

struct config config = { .hugepages_per_device = 128, .timeout_seconds = 2, .queue_size = 4 };

/* Where a value stands. */
struct entry {
	const struct json_file *file;
	json_t *parent;
	const char *key;
	json_t *value;
};

static int read_number(const json_t *value, json_int_t low, json_int_t high, unsigned int *number)
{
	json_int_t found = json_integer_value(value);

	if (!json_is_integer(value) || found < low || found > high)
		return vn_fail(-EINVAL, "it takes a whole number from %lld to %lld, without quotes",
			       low, high);
	*number = found;
	return 0;
}

static int read_name(const struct entry *entry)
{
	if (!json_is_string(entry->value))
		return vn_fail(-EINVAL, "it takes a string");
	snprintf(config.name, sizeof(config.name), "%s", json_string_value(entry->value));
	return 0;
}

static int read_address(const struct entry *entry)
{
	if (!json_is_string(entry->value))
		return vn_fail(-EINVAL, "it takes a string, such as \"" RTD_DEFAULT_ADDRESS "\"");
	return address_parse(&config.address, json_string_value(entry->value));
}

static int read_devices(const struct entry *entry)
{
	json_t *item;
	size_t index;

	config.devices = 0;
	json_array_foreach(entry->value, index, item) {
		unsigned int device;

		if (read_number(item, 0, MAX_DEVICES - 1, &device))
			return vn_fail_at(-EINVAL, "item %zu", index + 1);
		if (config.devices & BIT_ULL(device))
			return vn_fail(-EINVAL, "device %u is there twice", device);
		config.devices |= BIT_ULL(device);
	}
	if (!config.devices)
		return vn_fail(-EINVAL, "it takes an array of device numbers, such as [0, 1]");
	if (!is_contiguous(config.devices))
		return vn_fail(-EINVAL, "they must be contiguous, and %d is missing",
			       __builtin_ctzll(config.devices +
					       (config.devices & -config.devices)));
	snprintf(config.devices_origin, sizeof(config.devices_origin), "%s:%d: devices",
		 entry->file->path, json_file_line(entry->file, entry->parent, entry->value));
	return 0;
}

static int read_hugepages(const struct entry *entry)
{
	return read_number(entry->value, 0, 1 << 20, &config.hugepages_per_device);
}

static int read_timeout(const struct entry *entry)
{
	return read_number(entry->value, 1, MAX_TIMEOUT_SECONDS, &config.timeout_seconds);
}

static int read_queue_size(const struct entry *entry)
{
	return read_number(entry->value, 1, MAX_QUEUE_SIZE, &config.queue_size);
}

static int read_dropping(const struct entry *entry)
{
	if (!json_is_boolean(entry->value))
		return vn_fail(-EINVAL, "it takes true or false, without quotes");
	config.drop_capabilities = json_is_true(entry->value);
	return 0;
}

static const struct setting {
	const char *key;
	int (*read)(const struct entry *entry); /* none if it means nothing here */
} settings[] = {
	{ "name", read_name },
	{ "server_port", read_address },
	{ "devices", read_devices },
	{ "num_hugepages_per_device", read_hugepages },
	{ "drop_all_capabilities", read_dropping },
	{ "infer_timeout", read_timeout },
	{ "infer_queue_size", read_queue_size },
	{ "model_cache_count" },
	{ "io_dma_data_host" },
	{},
};

static const struct setting *setting_for(const char *key)
{
	for (const struct setting *setting = settings; setting->key; setting++)
		if (!strcmp(setting->key, key))
			return setting;
	return NULL;
}

static int blame(const struct entry *entry)
{
	vn_error_locate("%s", entry->key);
	return json_file_blame_key(entry->file, entry->parent, entry->key);
}

/* AWS's neuron-rtd.config has keys that were never published, so there they only earn a warning. */
static int unknown(const struct entry *entry, bool strict)
{
	vn_error_set("there is no such key; %s",
		     strict ? "the usual ones are name, server_port and devices" : "it is ignored");
	blame(entry);
	if (strict)
		return -EINVAL;
	log_line(LOG_WARNING, "%s", vn_error());
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): Jansson limits the depth. */
static int read_section(const struct json_file *file, json_t *section, bool strict)
{
	struct entry entry = { file, section };

	json_object_foreach(section, entry.key, entry.value) {
		const struct setting *setting = setting_for(entry.key);
		int err;

		if (setting)
			err = setting->read && setting->read(&entry) ? blame(&entry) : 0;
		else if (json_is_object(entry.value))
			err = read_section(file, entry.value, strict);
		else
			err = unknown(&entry, strict);
		if (err)
			return err;
	}
	return 0;
}

static int read_file(const char *path, bool strict)
{
	struct json_file file;
	int err = json_file_read(&file, path);

	if (!err && !json_is_object(file.root)) {
		vn_error_set("the file must hold one object, in { }");
		err = json_file_blame(&file, NULL, file.root);
	}
	if (!err)
		err = read_section(&file, file.root, strict);
	json_file_free(&file);
	return err;
}

static const char *our_folder(void)
{
	const char *chosen = getenv("VNEURON_CONFIG_DIR");

	return chosen && *chosen ? chosen : OUR_FOLDER;
}

/* One that is there but out of reach counts as found, so that reading it fails aloud. */
static bool find_file(char path[PATH_MAX], const char *aws_folder, const char *name,
		      const char *suffix)
{
	const char *const folders[] = { our_folder(), aws_folder };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		snprintf(path, PATH_MAX, "%s/%s%s", folders[i], name, suffix);
		if (!access(path, F_OK) || errno != ENOENT)
			return true;
	}
	return false;
}

static int read_instance(const char *name)
{
	char path[PATH_MAX];

	if (strchr(name, '/'))
		return usage_error("-i takes a name, not a path such as '%s'", name);
	if (!find_file(path, AWS_PREFIX "/bin", name, ".json"))
		return vn_fail(-ENOENT,
			       "there is no %s.json in %s or " AWS_PREFIX "/bin; write one, as in "
			       "{\"server_port\": \"unix:/run/neuron.sock0\", \"devices\": [0]}",
			       name, our_folder());
	snprintf(config.name, sizeof(config.name), "%s", name);
	return read_file(path, true);
}

int config_read(const char *path, const char *instance)
{
	int err = address_parse(&config.address, RTD_DEFAULT_ADDRESS);
	char found[PATH_MAX];

	if (!path && find_file(found, AWS_PREFIX "/config", "neuron-rtd", ".config"))
		path = found;
	if (!err && path)
		err = read_file(path, false);
	return !err && instance ? read_instance(instance) : err;
}
