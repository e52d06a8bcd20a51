/* SPDX-License-Identifier: MIT */
/* Clients' shared memory, known by its user and the name that it had when it was mapped. */
#ifndef VN_RTD_SHM_H
#define VN_RTD_SHM_H

#include "daemon/owner.h"

#define MAX_MAPPINGS 4096

struct shm;

/* Takes a reference. It returns a status code, as reading and writing do. */
int shm_get(uid_t uid, const char *name, bool to_write, size_t size, struct shm **shm);
/* As it was when it was mapped. */
size_t shm_size(const struct shm *shm);
/* Any thread may call these, and the client may have shrunk the object. */
int shm_read(const struct shm *shm, void *data, size_t size);
int shm_write(const struct shm *shm, const void *data, size_t size);
void shm_put(struct shm *shm);

void shm_release(const struct owner *scope);

#endif
