// SPDX-License-Identifier: MIT
#include "collectives/settings.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

#define JOIN_SECONDS 600
#define ROOT_FORM "rank 0's HOST:PORT, the same on every rank, as in localhost:61239"

static const char *variable(const char *name)
{
	const char *text = getenv(name);

	return text && *text ? text : NULL;
}

static int read_root(struct address *root, const char *given)
{
	const char *text = given ?: variable(CC_ROOT_VARIABLE);
	const char *source = given ? "the root's address" : CC_ROOT_VARIABLE;
	char bare[NI_MAXHOST + 8], more;
	int err = -EUSAGE;

	if (!text)
		return vn_fail(-EINVAL, CC_ROOT_VARIABLE " is not set; set it to " ROOT_FORM);
	if (strchr(text, ':') && sscanf(text, "%1031s %c", bare, &more) == 1)
		err = address_parse_tcp(root, bare);
	if (err == -EUSAGE || (!err && !((struct sockaddr_in *)&root->any)->sin_port))
		return vn_fail(-EINVAL, "%s is '%s'; make it " ROOT_FORM, source, text);
	return err ? vn_fail_at(err, "%s", source) : 0;
}

int cc_read_settings(struct cc_settings *settings, const struct vneuron_rank *rank)
{
	const char *job = rank->job ?: variable("VNEURON_JOB"), *slurm = variable("SLURM_JOB_ID");
	const char *timeout = variable(CC_JOIN_VARIABLE);
	u64 seconds = JOIN_SECONDS;

	if (rank->world_size > VNEURON_MAX_RANKS)
		return vn_fail(-EINVAL, "a world of %u ranks is too large; use %d at most",
			       rank->world_size, VNEURON_MAX_RANKS);
	if (rank->rank >= rank->world_size)
		return vn_fail(-EINVAL, "there is no rank %u in a world of %u; count them from 0",
			       rank->rank, rank->world_size);
	if (rank->pad || (rank->flags & ~VNEURON_SHARE_PORT))
		return vn_fail(-EINVAL, "the rank has an unknown flag; clear it");
	if (timeout && (!vn_parse_number(timeout, INT32_MAX, &seconds) || !seconds))
		return vn_fail(-EINVAL, CC_JOIN_VARIABLE " is '%s'; set it to seconds, from 1",
			       timeout);

	*settings = (struct cc_settings){ rank->rank, rank->world_size,
					  .shares_port = rank->flags & VNEURON_SHARE_PORT,
					  .join_ns = seconds * NSEC_PER_SEC, .warn = rank->warn };
	if (job)
		snprintf(settings->job, sizeof(settings->job), "%s", job);
	else if (slurm)
		snprintf(settings->job, sizeof(settings->job), "%s.%s", slurm,
			 variable("SLURM_RESTART_COUNT") ?: "0");
	return settings->size > 1 ? read_root(&settings->root, rank->root) : 0;
}
