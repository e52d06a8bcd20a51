// SPDX-License-Identifier: MIT
#include "common/hugepages.h"
#include "tools/shared/json.h"
#include "tools/vneuron/subcommands.h"
#include "tools/shared/view/activity.h"
#include "tools/shared/view/table.h"

#define COMMAND_WIDTH 40

struct status {
	struct interval interval;
	u64 pool_pages;
	bool no_devices;
	bool json;
};

static double device_percent(const struct status *status, const struct device *device)
{
	double sum = 0;

	for (u32 local = 0; status->interval.before && local < device->info.core_count; local++)
		sum += core_percent(&status->interval, &device->cores[local]);
	return sum / device->info.core_count;
}

static int cores_held(const struct device *device)
{
	int count = 0;

	for (u32 local = 0; local < device->info.core_count; local++)
		count += device->cores[local].owner != NULL;
	return count;
}

static u64 hugepages(const u64 *memory)
{
	return memory[VNEURON_USE_PINNED] / VNEURON_HUGEPAGE_SIZE;
}

static struct vn_text serial_text(const struct device *device)
{
	struct vn_text text;

	snprintf(text.s, sizeof(text.s), "%016llx", device->info.serial);
	return text;
}

static int print_devices(const struct status *status)
{
	const struct snapshot *snapshot = status->interval.now;
	struct table table = {};

	printf("Virtual %s: vneuron %s, %s backend\n\n", snapshot->devices[0].info.profile,
	       snapshot->devices[0].info.driver_version, snapshot->backend);
	table_columns(&table, "DEVICE", "ADDRESS", "SERIAL", "HEALTH", "CORES", "BUSY", "MEMORY",
		      "HUGEPAGES");
	for_each_device(device, snapshot) {
		table_cell(&table, "%u", device->info.index);
		table_cell(&table, "%s", device->info.address);
		table_cell(&table, "%s", serial_text(device).s);
		table_cell(&table, "%s", device_health(device));
		table_cell(&table, "%d / %u", cores_held(device), device->info.core_count);
		table_cell(&table, "%.0f%%", device_percent(status, device));
		table_cell(&table, "%s / %s", vn_size_text(sum_of(device->memory, ON_DEVICE)).s,
			   vn_size_text(device->info.memory_size).s);
		table_cell(&table, "%llu / %llu", hugepages(device->memory), status->pool_pages);
	}
	return table_print(&table, TABLE_PLAIN);
}

static void add_process_row(struct table *table, const struct device *device,
			    const struct attachment *attachment)
{
	const struct process *process = attachment->process;

	table_cell(table, process->pid ? "%u" : "NA", process->pid);
	table_cell(table, "%s", vn_user_text(process->uid).s);
	table_cell(table, "%s", *process->label.host ? process->label.host : "NA");
	table_cut_cell(table, process->command, COMMAND_WIDTH);
	table_cell(table, "%s", vn_age_text(attachment->opened_ns).s);
	table_cell(table, "%u", device->info.index);
	table_cell(table, "%s", id_ranges(attachment->cores, device->cores[0].id).s);
	table_cell(table, "%s", vn_size_text(sum_of(attachment->memory, ON_DEVICE)).s);
}

static int print_processes(const struct snapshot *snapshot)
{
	struct table table = {};

	table_columns(&table, "PID", "USER", "HOST", "COMMAND", "ATTACHED", "DEVICE", "CORES",
		      "MEMORY");
	for_each_device(device, snapshot)
		for (unsigned int i = 0; i < device->attachment_count; i++)
			if (device->attachments[i].cores)
				add_process_row(&table, device, &device->attachments[i]);
	if (table.cells || table.out_of_memory)
		return table_print(&table, TABLE_PLAIN);
	puts("No process holds a core.");
	return 0;
}

static json_t *device_json(const struct status *status, const struct device *device)
{
	/* clang-format off */
	return json_pack("{si ss ss ss si si sf sI sI sI sI}",
			 "id", device->info.index,
			 "address", device->info.address,
			 "serial", serial_text(device).s,
			 "health", device_health(device),
			 "cores_used", cores_held(device),
			 "cores_total", device->info.core_count,
			 "busy_percent", device_percent(status, device),
			 "memory_used", (json_int_t)sum_of(device->memory, ON_DEVICE),
			 "memory_total", (json_int_t)device->info.memory_size,
			 "hugepages_used", (json_int_t)hugepages(device->memory),
			 "hugepages_total", (json_int_t)status->pool_pages);
	/* clang-format on */
}

static json_t *process_json(const struct snapshot *snapshot, const struct device *device,
			    const struct attachment *attachment)
{
	const struct process *process = attachment->process;
	u64 attached_ns = snapshot->boottime_ns - min(snapshot->boottime_ns, attachment->opened_ns);
	json_t *cores = json_array();

	for (u32 local = 0; local < device->info.core_count; local++)
		if (attachment->cores & BIT(local))
			json_array_append_new(cores, json_integer(device->cores[local].id));
	/* clang-format off */
	return json_pack("{so so so so so sI si so sI sI}",
			 "pid", process->pid ? json_integer(process->pid) : json_null(),
			 "user", json_text(vn_user_text(process->uid).s),
			 "host", json_text(process->label.host),
			 "command", json_text(process->command),
			 "tag", json_text(process->label.tag),
			 "attached_seconds", (json_int_t)(attached_ns / NSEC_PER_SEC),
			 "device", device->info.index,
			 "cores", cores,
			 "memory", (json_int_t)sum_of(attachment->memory, ON_DEVICE),
			 "host_memory", (json_int_t)sum_of(attachment->memory, ON_HOST));
	/* clang-format on */
}

static int print_document(const struct status *status)
{
	const struct snapshot *snapshot = status->interval.now;
	json_t *devices = status->no_devices ? NULL : json_array(), *processes = json_array();

	for_each_device(device, snapshot) {
		if (devices)
			json_array_append_new(devices, device_json(status, device));
		for (unsigned int i = 0; i < device->attachment_count; i++)
			if (device->attachments[i].cores)
				json_array_append_new(processes,
						      process_json(snapshot, device,
								   &device->attachments[i]));
	}
	return print_json(json_pack("{ss ss so* so}", "profile", snapshot->devices[0].info.profile,
				    "backend", snapshot->backend, "devices", devices, "processes",
				    processes));
}

static int print_sections(const struct status *status)
{
	if (!status->no_devices) {
		int err = print_devices(status);

		if (err)
			return err;
		putchar('\n');
	}
	return print_processes(status->interval.now);
}

static bool any_core_is_held(const struct snapshot *snapshot)
{
	for_each_core(core, snapshot)
		if (core->owner)
			return true;
	return false;
}

static int handle(void *context, int letter, char *argument)
{
	struct status *status = context;

	status->json |= letter == 'j';
	status->no_devices |= letter == 'n';
	return 0;
}

static int show_status(int argc, char **argv)
{
	static const struct option options[] = {
		{ "no-card-info", no_argument, NULL, 'n' },
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	struct status status = { .pool_pages = vn_hugepage_pool().total };
	int err = parse_options(argc, argv, "j", options, handle, &status);

	if (!err)
		err = no_operands(argc, argv);
	if (!err)
		err = snapshot_take(&status.interval.now);
	if (!err && !status.no_devices && any_core_is_held(status.interval.now))
		err = interval_advance(&status.interval, GLANCE_NS);
	if (!err)
		err = status.json ? print_document(&status) : print_sections(&status);
	interval_end(&status.interval);
	return err;
}

const struct command status_command = {
	.name = "status",
	.summary = "show the devices, and who holds their cores",
	.help = "Usage: vneuron status [OPTION]...\n\n"
		"Shows each device's health and use, and then a line for each process on each\n"
		"device where it holds cores. BUSY is measured over a tenth of a second.\n\n"
		"  --no-card-info  show only the processes\n"
		"  -j, --json      print one JSON object, with sizes in bytes\n\n"
		"Example: vneuron status --no-card-info | grep \"$USER\"\n",
	.run = show_status,
};
