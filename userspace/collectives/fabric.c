// SPDX-License-Identifier: MIT
#include "collectives/fabric.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/fabric_library.h"
#include "common/error.h"

#define API FI_VERSION(1, 9)
#define BATCH 32

enum stage {
	DONE,
	WANTED, /* libfabric has had no room for it, or no connection yet */
	UNDER_WAY,
	BROKEN
};

struct parcel {
	struct cc_envelope envelope;
	u64 pad;
	char data[];
};

struct transfer {
	struct fi_context2 context; /* libfabric's, and first so that it is found again */
	enum stage stage;
	int error;
	size_t size;
	struct parcel *parcel;
};

struct remote {
	fi_addr_t address;
	u32 turn;
	struct transfer out;
	struct transfer in;
};

struct cc_fabric {
	const struct cc_fabric_library *library;
	struct cc_fabric_settings settings;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *addresses;
	struct fid_cq *queue;
	struct fid_ep *endpoint;
	u32 unfinished; /* transfers */
	u32 wanted;	/* of those */
	struct remote remotes[];
};

static int find_provider(struct cc_fabric *fabric)
{
	/* The first two speak it themselves, where they are new enough, and take less memory. */
	static const char *const providers[] = { "net", "tcp", "tcp;ofi_rxm" };
	struct address *address = &fabric->settings.address;
	struct fi_fabric_attr provider = {};
	const struct fi_info hints = {
		.caps = FI_TAGGED | FI_DIRECTED_RECV,
		.mode = FI_CONTEXT | FI_CONTEXT2,
		.addr_format = address->any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6,
		.src_addrlen = address->size,
		.src_addr = &address->any,
		/* Otherwise each message is acknowledged, by another. */
		.tx_attr = &(struct fi_tx_attr){ .op_flags = FI_INJECT_COMPLETE },
		.ep_attr = &(struct fi_ep_attr){ FI_EP_RDM },
		.domain_attr = &(struct fi_domain_attr){ .threading = FI_THREAD_DOMAIN,
							 .data_progress = FI_PROGRESS_MANUAL },
		.fabric_attr = &provider,
	};
	int err = -FI_ENODATA;

	for (size_t i = 0; i < ARRAY_SIZE(providers) && err; i++) {
		provider.prov_name = (char *)providers[i];
		err = fabric->library->getinfo(API, NULL, NULL, 0, &hints, &fabric->info);
	}
	return err;
}

static int open_endpoint(struct cc_fabric *fabric, void *name)
{
	struct fi_av_attr addresses = { FI_AV_TABLE, .count = fabric->settings.size };
	struct fi_cq_attr queue = { .size = 2UL * fabric->settings.size + BATCH,
				    .format = FI_CQ_FORMAT_MSG,
				    .wait_obj = FI_WAIT_UNSPEC };

	return find_provider(fabric)								 ?:
		       fabric->library->fabric(fabric->info->fabric_attr, &fabric->fabric, NULL) ?:
		       fi_domain(fabric->fabric, fabric->info, &fabric->domain, NULL)		 ?:
		       fi_av_open(fabric->domain, &addresses, &fabric->addresses, NULL)		 ?:
		       fi_cq_open(fabric->domain, &queue, &fabric->queue, NULL)			 ?:
		       fi_endpoint(fabric->domain, fabric->info, &fabric->endpoint, NULL)	 ?:
		       fi_ep_bind(fabric->endpoint, &fabric->addresses->fid, 0)			 ?:
		       fi_ep_bind(fabric->endpoint, &fabric->queue->fid, FI_TRANSMIT | FI_RECV)	 ?:
		       fi_enable(fabric->endpoint)						 ?:
		       fi_getname(&fabric->endpoint->fid, name, &(size_t){ CC_CARD_SIZE });
}

int cc_fabric_open(struct cc_fabric **result, const struct cc_fabric_settings *settings, void *name)
{
	const struct cc_fabric_library *library = cc_load_fabric_library();
	struct cc_fabric *fabric;
	int err;

	if (!library)
		return -ENETDOWN;
	*result = fabric = calloc(1, sizeof(*fabric) + settings->size * sizeof(*fabric->remotes));
	if (!fabric)
		return vn_out_of_memory();
	fabric->library = library;
	fabric->settings = *settings;
	err = open_endpoint(fabric, name);
	if (err)
		return vn_fail(-ENETDOWN,
			       "libfabric has no TCP on %s: %s; FI_LOG_LEVEL=info says why",
			       address_text(&settings->address).s, library->strerror(-err));
	return 0;
}

int cc_fabric_add(struct cc_fabric *fabric, u32 rank, const void *name)
{
	size_t size = sizeof(struct parcel) + fabric->settings.piece_size;
	struct remote *remote = &fabric->remotes[rank];

	remote->out.parcel = malloc(size);
	remote->in.parcel = malloc(size);
	if (!remote->out.parcel || !remote->in.parcel)
		return vn_out_of_memory();
	remote->out.parcel->pad = 0;
	if (((const struct sockaddr *)name)->sa_family != fabric->settings.address.any.sa_family ||
	    fi_av_insert(fabric->addresses, name, 1, &remote->address, 0, NULL) != 1)
		return vn_fail(-ENETDOWN,
			       "the address of rank %u is of no use here; give all ranks one root",
			       rank);
	return 0;
}

void cc_fabric_close(struct cc_fabric *fabric)
{
	if (!fabric)
		return;
	/* Each starts with its fid. */
	void *parts[] = { fabric->endpoint, fabric->queue, fabric->addresses, fabric->domain,
			  fabric->fabric };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i])
			fi_close(parts[i]);
	fabric->library->freeinfo(fabric->info);
	for (u32 rank = 0; rank < fabric->settings.size; rank++) {
		free(fabric->remotes[rank].out.parcel);
		free(fabric->remotes[rank].in.parcel);
	}
	free(fabric);
}

static u64 tag_of(const struct cc_fabric *fabric, u32 sender, u32 turn)
{
	return fabric->settings.nonce ^ ((u64)sender << 32 | turn);
}

static void note_start(struct cc_fabric *fabric, struct transfer *transfer, ssize_t result)
{
	if (result == -FI_EAGAIN)
		return;
	fabric->wanted--;
	transfer->stage = result ? BROKEN : UNDER_WAY;
	transfer->error = (int)-result;
}

static void start(struct cc_fabric *fabric, u32 rank)
{
	struct remote *remote = &fabric->remotes[rank];
	struct transfer *in = &remote->in, *out = &remote->out;

	if (in->stage == WANTED)
		note_start(fabric, in,
			   fi_trecv(fabric->endpoint, in->parcel,
				    sizeof(struct parcel) + fabric->settings.piece_size, NULL,
				    remote->address, tag_of(fabric, rank, remote->turn), 0, in));
	if (out->stage == WANTED)
		note_start(fabric, out,
			   fi_tsend(fabric->endpoint, out->parcel, out->size, NULL, remote->address,
				    tag_of(fabric, fabric->settings.rank, remote->turn), out));
}

void cc_fabric_post(struct cc_fabric *fabric, u32 rank, const struct cc_letter *letter)
{
	struct remote *remote = &fabric->remotes[rank];

	remote->turn = letter->turn;
	remote->out.parcel->envelope = letter->envelope;
	if (letter->size)
		memcpy(remote->out.parcel->data, letter->data, letter->size);
	remote->out.size = sizeof(struct parcel) + letter->size;
	remote->out.stage = remote->in.stage = WANTED;
	fabric->unfinished += 2;
	fabric->wanted += 2;
	start(fabric, rank);
}

static void take_error(const struct cc_fabric *fabric)
{
	struct fi_cq_err_entry entry = {};
	struct transfer *transfer;

	if (fi_cq_readerr(fabric->queue, &entry, 0) != 1 || !entry.op_context)
		return;
	transfer = entry.op_context;
	transfer->stage = BROKEN;
	transfer->error = entry.err;
}

bool cc_fabric_advance(struct cc_fabric *fabric, u32 ms)
{
	struct fi_cq_msg_entry entries[BATCH];
	ssize_t count;

	if (!fabric->unfinished)
		return true;
	for (u32 rank = 0; fabric->wanted && rank < fabric->settings.size; rank++)
		start(fabric, rank);
	/* That a connection has come about shows in no entry. */
	count = ms ? fi_cq_sread(fabric->queue, entries, BATCH, NULL,
				 fabric->wanted ? 1 : (int)ms) :
		     fi_cq_read(fabric->queue, entries, BATCH);
	if (count == -FI_EAVAIL)
		take_error(fabric);
	for (ssize_t i = 0; i < count; i++) {
		struct transfer *transfer = entries[i].op_context;

		transfer->stage = DONE;
		transfer->size = entries[i].len;
		fabric->unfinished--;
	}
	return !fabric->unfinished;
}

const struct cc_envelope *cc_fabric_peek(const struct cc_fabric *fabric, u32 rank)
{
	const struct remote *remote = &fabric->remotes[rank];

	return remote->in.stage == DONE && remote->out.stage == DONE ?
		       &remote->in.parcel->envelope :
		       NULL;
}

const void *cc_fabric_data(const struct cc_fabric *fabric, u32 rank, size_t size)
{
	const struct transfer *in = &fabric->remotes[rank].in;

	return in->size == sizeof(struct parcel) + size ? in->parcel->data : NULL;
}

const char *cc_fabric_trouble(const struct cc_fabric *fabric, u32 rank)
{
	const struct remote *remote = &fabric->remotes[rank];
	const struct transfer *transfer = remote->in.stage == BROKEN ? &remote->in : &remote->out;

	return transfer->stage == BROKEN ? fabric->library->strerror(transfer->error) : NULL;
}
