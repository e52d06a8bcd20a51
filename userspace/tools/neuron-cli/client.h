/* SPDX-License-Identifier: MIT */
/* What the subcommands of neuron-cli share: the daemon, and calling it. */
#ifndef VN_TOOL_CLI_CLIENT_H
#define VN_TOOL_CLI_CLIENT_H

#include "tools/shared/command.h"
#include "protocol/neuron_rtd.pb-c.h"
#include "protocol/vneuron_models.pb-c.h"

#define ADDRESS_OPTION                                  \
	{                                               \
		"address", required_argument, NULL, 'a' \
	}
#define ADDRESS_HELP \
	"  -a, --address ADDRESS  of the daemon (default: NEURON_RTD_ADDRESS, or unix:/run/neuron.sock)\n"

extern const struct command list_ncg_command;
extern const struct command create_ncg_command;
extern const struct command destroy_ncg_command;
extern const struct command list_model_command;
extern const struct command load_command;
extern const struct command start_command;
extern const struct command stop_command;
extern const struct command unload_command;
extern const struct command infer_command;
extern const struct command reset_command;

/* Handles ADDRESS_OPTION. */
int client_option(void *unused, int letter, char *argument);
/* For a subcommand that has no other option. */
int client_parse(int argc, char **argv);
/* The one operand, which is a number. @what names it. */
int client_operand(int argc, char **argv, const char *what, uint32_t *number);

/* Queues one of a stream of requests, which the next call sends before its own. */
int client_add(const void *request);
/*
 * Calls a method of nmgr_v1, and fails if its status does. @response is optional, and
 * lasts until client_close(), as does that of client_list_models().
 */
int client_call(const char *method, const void *request, void *response);
/* All of them for an @id of 0, and otherwise exactly that one. */
int client_list_models(uint32_t id, Vneuron__ListResponse **list);
/* The same, with the tensors of the bucket for the shapes of @inputs. */
int client_find_bucket(uint32_t id, Vneuron__Tensor **inputs, size_t count,
		       Vneuron__ListResponse **list);
void client_close(void);

#endif
