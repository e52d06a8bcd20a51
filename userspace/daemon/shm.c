// SPDX-License-Identifier: MIT
#include "daemon/shm.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/ids.h"
#include "daemon/methods.h"

/* All of them together must leave address space for everything else. */
#define MAX_OBJECT_SIZE (8ULL << 30)

struct shm {
	TAILQ_ENTRY(shm) link;
	unsigned int refs; /* the list's, and one for each use in an inference */
	struct owner owner;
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

/* Anything else could be any file that all may read, and those are not for clients over TCP. */
static bool is_in_memory(int fd, size_t *page_size)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return false;
	*page_size = system.f_type == HUGETLBFS_MAGIC ? system.f_bsize : 1;
	return system.f_type == HUGETLBFS_MAGIC || system.f_type == TMPFS_MAGIC;
}

static int map_file(struct shm *shm, int fd, bool is_hugetlb)
{
	struct stat status;
	size_t page_size;

	if (fstat(fd, &status) || !is_in_memory(fd, &page_size) || (is_hugetlb && page_size == 1))
		return refuse(INVALID, "'%s' is not on a %s; make it there", shm->name,
			      is_hugetlb ? "hugetlbfs" : "tmpfs");
	if (!status.st_size || (u64)status.st_size > MAX_OBJECT_SIZE)
		return refuse(INVALID,
			      "'%s' is empty or above 8 GiB; give it its tensor's size first",
			      shm->name);
	shm->size = round_up((size_t)status.st_size, page_size);
	shm->data = mmap(NULL, shm->size, PROT_READ | (shm->writable ? PROT_WRITE : 0), MAP_SHARED,
			 fd, 0);
	if (shm->data == MAP_FAILED)
		return refuse(RESOURCE, "cannot map '%s': %s", shm->name, strerror(errno));
	return 0;
}

static int map_object(struct shm *shm, const struct peer *peer, bool is_hugetlb)
{
	const char *leaf = shm->name + (*shm->name == '/');
	char path[PATH_MAX];
	int fd, code;

	if (!is_hugetlb && strchr(leaf, '/'))
		return refuse(INVALID, "'%s' is no name for shm_open(); write /NAME", shm->name);
	snprintf(path, sizeof(path), "/dev/shm/%s", leaf);
	fd = peer_open(peer, is_hugetlb ? shm->name : path,
		       PEER_READ | PEER_OR_ANYONE | PEER_NO_LINKS |
			       (shm->writable ? PEER_WRITE : 0));
	if (fd < 0) {
		vn_error_append("; give it the mode 0666, or send the bytes inline");
		return NERR(INVALID);
	}
	code = map_file(shm, fd, is_hugetlb);
	close(fd);
	return code;
}

static int add_mapping(const struct peer *peer, const Nrt__ShmMapRequest *request)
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
	if (mapping_of(peer->uid, name))
		return refuse(INVALID,
			      "'%s' is mapped already; call shm_unmap, or use another name", name);
	if (mapping_count == MAX_MAPPINGS)
		return refuse(RESOURCE, "the daemon has %d mappings; unmap some", MAX_MAPPINGS);
	shm = calloc(1, sizeof(*shm) + length + 1);
	if (!shm)
		return refuse_for_memory();
	memcpy(shm->name, name, length);
	shm->refs = 1;
	shm->writable = request->mmap_prot & PROT_WRITE;
	code = owner_for(peer, request->session_id, &shm->owner) ?:
								   map_object(shm, peer, is_hugetlb);
	if (code) {
		free(shm);
		return code;
	}
	TAILQ_INSERT_HEAD(&mappings, shm, link);
	mapping_count++;
	return 0;
}

static void map(struct call *call, const void *request)
{
	reply_status(call, add_mapping(call->peer, request));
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
	NMGR("shm_map", .request = map),
	NMGR("shm_unmap", .request = unmap, .while_draining = true),
	{},
};
