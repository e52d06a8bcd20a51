// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/capabilities.h"
#include "daemon/devices.h"
#include "daemon/log.h"
#include "daemon/opener.h"
#include "daemon/service.h"
#include "protocol/rtd.h"
#include "tools/shared/command.h"
#include "rpc/socket.h"

struct arguments {
	const char *config_path;
	const char *instance;
	const char *address;
	char *devices[MAX_DEVICES];
	unsigned int device_count;
};

static int handle(void *context, int letter, char *argument)
{
	struct arguments *arguments = context;
	u64 level = 0;
	int err;

	switch (letter) {
	case 'c':
		arguments->config_path = argument;
		return 0;
	case 'i':
		arguments->instance = argument;
		return 0;
	case 'g':
		arguments->address = argument;
		return 0;
	case 't':
		if (arguments->device_count == MAX_DEVICES)
			return usage_error("no machine has that many devices");
		arguments->devices[arguments->device_count++] = argument;
		return 0;
	case 'l':
		err = parse_count("-l", argument, 0, 7, &level);
		log_set_level(level);
		return err;
	case 'v':
		return -EVERSION;
	default:
		return 0;
	}
}

static void prepare_process(void)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);
	if (*config.name)
		setenv("NEURON_PROCESS_TAG", config.name, false);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int serve(const struct arguments *arguments)
{
	int fd = socket_open(&config.address, &config.socket_file), err = min(fd, 0);

	/* The units lend an ordinary user one capability, for the sake of a socket in /run. */
	if (!err && geteuid())
		err = drop_capabilities();
	if (!err)
		err = devices_open(arguments->devices, arguments->device_count);
	if (!err && config.drop_capabilities)
		err = drop_capabilities();
	if (!err)
		err = service_run(fd);
	vneuron_close(devices.machine);
	socket_remove(&config.address, &config.socket_file);
	return err;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "instance", required_argument, NULL, 'i' },
		{ "address", required_argument, NULL, 'g' },
		{ "device", required_argument, NULL, 't' },
		{ "log-level", required_argument, NULL, 'l' },
		{ "log-console", no_argument, NULL, 'x' },
		{},
	};
	struct arguments arguments = {};
	int err = parse_options(argc, argv, "c:i:g:t:l:xv", options, handle, &arguments);

	if (!err)
		err = no_operands(argc, argv);
	if (!err)
		err = config_read(arguments.config_path, arguments.instance);
	if (!err && arguments.address)
		err = address_parse(&config.address, arguments.address);
	if (err)
		return err;
	prepare_process();
	err = openers_start(geteuid() || config.drop_capabilities);
	if (!err)
		err = serve(&arguments);
	openers_stop();
	return err;
}

static const struct command neuron_rtd = {
	.name = "neuron-rtd",
	.help = "Usage: neuron-rtd [OPTION]...\n\n"
		"Holds virtual Neuron devices, and runs models on them for clients of AWS's gRPC\n"
		"protocol. By default it serves all devices at " RTD_DEFAULT_ADDRESS ".\n"
		"The protocol has no authentication: whoever can connect can use the devices.\n\n"
		"  -i, --instance NAME    read NAME.json, in /etc/vneuron or /opt/aws/neuron/bin\n"
		"  -c, --config FILE      read this in place of neuron-rtd.config\n"
		"  -g, --address ADDRESS  unix:PATH, or [HOST:]PORT (default host: 127.0.0.1)\n"
		"  -t, --device BDF       serve the device at this PCI address; repeatable\n"
		"  -l, --log-level N      3 for errors alone, 6 to add every refusal (default: 5)\n"
		"  -x, --log-console      does nothing: the log is always on standard error\n\n"
		"Example: neuron-rtd -g unix:/tmp/neuron.sock\n",
	.run = run,
};

int main(int argc, char **argv)
{
	return command_main(neuron_rtd.name, &neuron_rtd, argc, argv);
}
