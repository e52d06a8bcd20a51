// SPDX-License-Identifier: MIT
/* neuron-device-plugin: its command line, its log, and its look at the node each second. */
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

#include "kubernetes/plugin.h"
#include "rpc/pulse.h"
#include "tools/shared/command.h"

struct plugin plugin = { .node.kubelet_folder = VN_KUBELET_FOLDER };

void plugin_log(int priority, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, PLUGIN_NAME ": %s\n", text);
}

/* What is tried each second is logged only when its result changes. */
static int note(int *last, int err)
{
	if (err && err != *last)
		plugin_log(LOG_WARNING, "%s", vn_error());
	return *last = err;
}

static void log_health(void)
{
	static const char *known[MAX_DEVICES];

	for (u32 index = 0; index < MAX_DEVICES; index++) {
		const char *trouble = plugin.node.devices[index].trouble;

		if (!(plugin.node.present & BIT(index)) || trouble == known[index])
			continue;
		plugin_log(LOG_WARNING, "device %u is %s", index, trouble ?: "healthy again");
		known[index] = trouble;
	}
}

int plugin_look(void)
{
	static int devices, kubelet, list;
	int err;

	note(&devices, node_look_at_devices(&plugin.node));
	log_health();
	err = note(&kubelet, node_ask_kubelet(&plugin.node));
	if (!err)
		note(&list, stock_publish(&plugin.stock, &plugin.node.pods));
	for (enum resource resource = 0; resource < RESOURCES; resource++)
		offer_update(&plugin.offers[resource]);
	if (!err)
		return 0;
	return vn_fail(
		err,
		"cannot tell what is free, as the kubelet does not list its pods; see the plugin's log");
}

static void look_again(int fd, short what, void *unused)
{
	plugin_look();
}

static void tick(int fd, short what, void *unused)
{
	static int results[RESOURCES];

	plugin_look();
	for (enum resource resource = 0; resource < RESOURCES; resource++)
		note(&results[resource], offer_maintain(&plugin.offers[resource]));
}

static void stop(int number, short what, void *events)
{
	event_base_loopbreak(events);
}

static void tick_until_stopped(struct event_base *base)
{
	tick(-1, 0, NULL);
	event_base_dispatch(base);
}

static int serve(struct event_base *base)
{
	int err = 0;

	plugin.second_look = evtimer_new(base, look_again, NULL);
	if (!plugin.second_look)
		return vn_out_of_memory();
	for (enum resource resource = 0; resource < RESOURCES && !err; resource++)
		err = offer_init(&plugin.offers[resource], resource, base);
	if (!err)
		err = with_pulse(base, tick, stop, tick_until_stopped);
	for (enum resource resource = 0; resource < RESOURCES; resource++)
		offer_withdraw(&plugin.offers[resource]);
	event_free(plugin.second_look);
	return err;
}

/* Devices that are not there yet may come. But no wait mends a wrong setting. */
static int start(void)
{
	struct event_base *base;
	int err;

	if (!access("/sys/module/neuron", F_OK))
		return vn_fail(-EBUSY,
			       "this node has AWS's driver, whose devices have these resources' "
			       "names; keep the chart off it with a nodeSelector");
	err = stock_open(&plugin.stock, plugin.node.kubelet_folder);
	if (err)
		return err;
	if (node_look_at_devices(&plugin.node) == -EINVAL)
		return -EINVAL;
	base = event_base_new();
	if (!base)
		return vn_out_of_memory();
	err = serve(base);
	event_base_free(base);
	return err;
}

static int handle(void *folder, int letter, char *argument)
{
	plugin.stock.any_user |= letter == 'a';
	if (letter != 'k')
		return 0;
	/* The kubelet is given paths below it. */
	if (!realpath(argument, folder))
		return vn_fail(vn_errno(), "--kubelet-dir is '%s': %m", argument);
	plugin.node.kubelet_folder = folder;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "kubelet-dir", required_argument, NULL, 'k' },
		{ "any-user", no_argument, NULL, 'a' },
		{},
	};
	static char folder[PATH_MAX];
	int err = parse_options(argc, argv, "", options, handle, folder) ?: no_operands(argc, argv);

	signal(SIGPIPE, SIG_IGN);
	if (!err)
		err = start();
	node_close(&plugin.node);
	stock_close(&plugin.stock);
	return err;
}

static const struct command neuron_device_plugin = {
	.name = PLUGIN_NAME,
	.help = "Usage: neuron-device-plugin [OPTION]...\n\n"
		"Offers the node's virtual devices to its kubelet, as aws.amazon.com/neuron and\n"
		"aws.amazon.com/neuroncore. Without the module, the node is an embedded machine of the\n"
		"type in VNEURON_PROFILE, whose state folder every user of a pod may then write.\n\n"
		"  --kubelet-dir DIR  the kubelet's folder (default: " VN_KUBELET_FOLDER ")\n"
		"  --any-user         let a pod open the module's nodes as any user, as on AWS\n\n"
		"Example: sudo env VNEURON_PROFILE=inf2.24xlarge neuron-device-plugin\n",
	.run = run,
};

int main(int argc, char **argv)
{
	return command_main(neuron_device_plugin.name, &neuron_device_plugin, argc, argv);
}
