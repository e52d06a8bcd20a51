// SPDX-License-Identifier: MIT
#include <poll.h>
#include <signal.h>

#include "tools/neuron-monitor/pods.h"
#include "tools/neuron-monitor/report.h"
#include "tools/neuron-monitor/server.h"

/* A signal that comes just before a wait is noticed this much later. */
#define LONGEST_WAIT_MS 500

struct monitor {
	const char *config_path;
	const char *address;
	const char *kubelet_folder;
	u64 verbosity;
	struct job *jobs;
	struct snapshot *now;
	struct MHD_Daemon *server;
	struct metrics metrics;
};

static volatile sig_atomic_t stopping;

static void stop(int number)
{
	stopping = true;
}

static int publish(struct monitor *monitor)
{
	json_t *report = report_make(monitor->jobs, monitor->now);

	if (!report)
		return vn_out_of_memory();
	if (monitor->verbosity && *monitor->now->error)
		fprintf(stderr, "neuron-monitor: %s\n", monitor->now->error);
	else if (monitor->verbosity > 1)
		fprintf(stderr, "neuron-monitor: devices: %u, runtimes: %zu\n",
			monitor->now->device_count,
			json_array_size(json_object_get(report, "neuron_runtime_data")));
	if (!monitor->server) {
		int err = print_json(report);

		if (err)
			return err;
		return flush_output();
	}
	metrics_update(&monitor->metrics, report);
	json_decref(report);
	return 0;
}

/* It serves at least once, however late the next report is. False once it is time to stop. */
static bool wait_until(const struct monitor *monitor, u64 due_ns)
{
	u64 now = vn_clock_ns(CLOCK_MONOTONIC);

	do {
		int ms = (int)min_t(u64, DIV_ROUND_UP(due_ns - min(due_ns, now), NSEC_PER_MSEC),
				    LONGEST_WAIT_MS);

		if (monitor->server)
			server_serve(monitor->server, ms);
		else
			poll(NULL, 0, ms);
		now = vn_clock_ns(CLOCK_MONOTONIC);
	} while (now < due_ns && !stopping);
	return !stopping;
}

static int keep_reporting(struct monitor *monitor)
{
	int err = publish(monitor);

	while (!err && wait_until(monitor, report_next_due(monitor->jobs))) {
		err = snapshot_take_anyway(&monitor->now);
		if (!err)
			err = publish(monitor);
	}
	return err;
}

static int handle(void *context, int letter, char *argument)
{
	struct monitor *monitor = context;

	if (letter == 'v')
		return parse_count("--verbose", argument, 0, 4, &monitor->verbosity);
	if (letter == 'k')
		monitor->kubelet_folder = argument;
	else
		*(letter == 'c' ? &monitor->config_path : &monitor->address) = argument;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "config-file", required_argument, NULL, 'c' },
		{ "kubelet-dir", required_argument, NULL, 'k' },
		{ "prometheus", required_argument, NULL, 'p' },
		{ "verbose", required_argument, NULL, 'v' },
		{},
	};
	struct monitor monitor = {};
	int err = parse_options(argc, argv, "c:", options, handle, &monitor);

	if (!err)
		err = no_operands(argc, argv);
	if (!err)
		err = config_read(monitor.config_path, &monitor.jobs);
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	pods_ask_kubelet(monitor.kubelet_folder);
	if (!err)
		err = snapshot_take(&monitor.now);
	if (!err && monitor.address)
		err = server_start(&monitor.server, monitor.address, &monitor.metrics);
	if (!err)
		err = keep_reporting(&monitor);

	server_stop(monitor.server);
	metrics_free(&monitor.metrics);
	snapshot_assign(&monitor.now, NULL);
	config_free(monitor.jobs);
	return err;
}

static const struct command neuron_monitor = {
	.name = "neuron-monitor",
	.help = "Usage: neuron-monitor [OPTION]...\n\n"
		"Prints metrics of the virtual Neuron devices and their users, as one JSON object\n"
		"on each line, until it is stopped. By default that is all of them, every 5 s.\n\n"
		"  -c, --config-file FILE    which metrics and how often, in AWS's format\n"
		"  --kubelet-dir DIR         whose kubelet names the pods (default: " VN_KUBELET_FOLDER
		")\n"
		"  --prometheus [HOST:]PORT  serve them over HTTP instead (default host: 127.0.0.1)\n"
		"  --verbose LEVEL           on standard error: 1 for failures, 2 to 4 for each report\n\n"
		"Example: neuron-monitor --prometheus 8000\n",
	.run = run,
};

int main(int argc, char **argv)
{
	return command_main(neuron_monitor.name, &neuron_monitor, argc, argv);
}
