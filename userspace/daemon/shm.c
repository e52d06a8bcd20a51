// SPDX-License-Identifier: MIT
#include "daemon/shm.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "daemon/errand.h"
#include "daemon/ids.h"
#include "daemon/methods.h"

/* All of them together must leave address space for everything else. */
#define MAX_OBJECT_SIZE (8ULL << 30)

struct shm {
	TAILQ_ENTRY(shm) link;
	unsigned int refs; /* the list's, and one for each use in an inference */
	struct owner owner;
	struct errand *errand; /* until it is mapped */
	void *data;
	size_t size;
	bool writable;
	char name[];
};

static TAILQ_HEAD(, shm) mappings = TAILQ_HEAD_INITIALIZER(mappings);
static unsigned int mapping_count;

static struct shm *mapping_of(uid_t uid, const char *name)
{
	struct shm *shm;

	TAILQ_FOREACH(shm, &mappings, link)
		if (shm->owner.uid == uid && !strcmp(shm->name, name))
			return shm;
	return NULL;
}

int shm_get(uid_t uid, const char *name, bool to_write, size_t size, struct shm **result)
{
	struct shm *shm = mapping_of(uid, name);

	if (!shm)
		return refuse(INFER_BAD_INPUT,
			      "'%.512s' is not mapped; " MAYBE_RESTARTED ", so call shm_map first",
			      name);
	if (to_write && !shm->writable)
		return refuse(INFER_BAD_INPUT, "'%s' is mapped read-only; map it with mmap_prot 3",
			      name);
	if (shm->size < size)
		return refuse(INFER_BAD_INPUT,
			      "'%s' had %zu bytes when it was mapped, and needs %zu", name,
			      shm->size, size);
	shm->refs++;
	*result = shm;
	return 0;
}

size_t shm_size(const struct shm *shm)
{
	return shm->size;
}

void shm_put(struct shm *shm)
{
	if (!shm || --shm->refs)
		return;
	munmap(shm->data, shm->size);
	free(shm);
}

/* The kernel makes the copy, so that a page which has gone is an error and not a SIGBUS. */
static int copy(const struct shm *shm, void *data, size_t size,
		__typeof__(process_vm_readv) transfer)
{
	for (size_t done = 0; done < size;) {
		struct iovec ours = { (char *)data + done, size - done };
		struct iovec theirs = { (char *)shm->data + done, size - done };
		ssize_t copied = transfer(getpid(), &ours, 1, &theirs, 1, 0);

		if (copied < 0 && errno != EFAULT)
			return refuse(
				FAIL,
				"process_vm_readv or its twin failed: %s; allow the daemon both",
				strerror(errno));
		if (copied <= 0)
			return refuse(
				INFER_BAD_INPUT,
				"'%s' has shrunk, or its file system is full; keep it at %zu bytes",
				shm->name, size);
		done += copied;
	}
	return 0;
}

int shm_read(const struct shm *shm, void *data, size_t size)
{
	return copy(shm, data, size, process_vm_readv);
}

int shm_write(const struct shm *shm, const void *data, size_t size)
{
	return copy(shm, (void *)data, size, process_vm_writev);
}

static void unlist(struct shm *shm)
{
	TAILQ_REMOVE(&mappings, shm, link);
	mapping_count--;
	shm_put(shm);
}

void shm_release(const struct owner *scope)
{
	for_each_safely(shm, &mappings)
		if (is_within(&shm->owner, scope))
			unlist(shm);
}

/* Before the object is opened, and again after, since other calls go on meanwhile. */
static int check_mapping(struct shm *shm, const struct peer *peer)
{
	if (mapping_of(peer->uid, shm->name))
		return refuse(INVALID,
			      "'%s' is mapped already; call shm_unmap, or use another name",
			      shm->name);
	if (mapping_count == MAX_MAPPINGS)
		return refuse(RESOURCE, "the daemon has %d mappings; unmap some", MAX_MAPPINGS);
	return owner_for(peer, shm->owner.session, &shm->owner);
}

static int add_mapping(struct shm *shm, const struct peer *peer, const struct opener_answer *object)
{
	int code = check_mapping(shm, peer);

	if (code)
		return code;
	if (!object->size || object->size > MAX_OBJECT_SIZE)
		return refuse(INVALID,
			      "'%s' is empty or above 8 GiB; give it its tensor's size first",
			      shm->name);
	shm->size = round_up(object->size, object->page_size);
	shm->data = mmap(NULL, shm->size, PROT_READ | (shm->writable ? PROT_WRITE : 0), MAP_SHARED,
			 object->fd, 0);
	if (shm->data == MAP_FAILED)
		return refuse(RESOURCE, "cannot map '%s': %s", shm->name, strerror(errno));
	shm->refs = 1;
	TAILQ_INSERT_HEAD(&mappings, shm, link);
	mapping_count++;
	return 0;
}

static void stop_mapping(struct call *call)
{
	struct shm *shm = call->state;

	if (!shm)
		return;
	call->state = NULL;
	errand_end(shm->errand);
	if (!shm->refs)
		free(shm);
}

static void on_opened(void *context, int code, const struct opener_answer *object)
{
	struct call *call = context;

	if (!code) {
		if (!call->ended)
			code = add_mapping(call->state, call->peer, object);
		close(object->fd);
	}
	reply_status(call, code);
	stop_mapping(call);
}

static int begin_mapping(struct call *call, const Nrt__ShmMapRequest *request)
{
	bool is_hugetlb = request->data_case == NRT__SHM_MAP_REQUEST__DATA_PATH_HUGETLB;
	const char *name = !request->data_case ? "" :
			   is_hugetlb	       ? request->path_hugetlb->path :
						 request->path;
	size_t length = strlen(name);
	struct shm *shm;
	int code;

	if (!length || length > 512)
		return refuse(INVALID, "the path has %zu bytes; give one of 1 to 512", length);
	call->state = shm = calloc(1, sizeof(*shm) + length + 1);
	if (!shm)
		return refuse_for_memory();
	memcpy(shm->name, name, length);
	shm->owner.session = request->session_id;
	shm->writable = request->mmap_prot & PROT_WRITE;
	code = check_mapping(shm, call->peer);
	if (code)
		return code;
	return errand_start(call, is_hugetlb ? OPEN_HUGETLB : OPEN_SHM, name, shm->writable,
			    on_opened, call, &shm->errand);
}

static void map(struct call *call, const void *request)
{
	int code = begin_mapping(call, request);

	if (code)
		reply_status(call, code);
}

static void unmap(struct call *call, const void *message)
{
	const Nrt__ShmUnmapRequest *request = message;
	struct shm *shm = mapping_of(call->peer->uid, request->path);

	if (!shm) {
		reply_status(call, refuse(INVALID_HANDLE,
					  "this user has not mapped '%.512s'; " MAYBE_RESTARTED
					  ", and then there is nothing to unmap",
					  request->path));
		return;
	}
	unlist(shm);
	reply_status(call, 0);
}

const struct method shm_methods[] = {
	NMGR("shm_map", .request = map, .closed = stop_mapping),
	NMGR("shm_unmap", .request = unmap, .while_draining = true),
	{},
};
