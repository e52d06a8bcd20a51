/* SPDX-License-Identifier: MIT */
/* Giving an inference its bucket and its tensors, from the names and sizes in its request. */
#ifndef VN_RTD_BINDING_H
#define VN_RTD_BINDING_H

#include "daemon/inference.h"

#define IS_INLINE(io) ((io)->data_case == NRT__INFER_IO__DATA_BUF)
#define IS_SHARED(io) ((io)->data_case == NRT__INFER_IO__DATA_BUF_SHM)

/* These return a status code. */
int bind_request(struct inference *inference, uid_t uid, const Nrt__InferRequest *request);
int no_such_tensor(const char *role, const char *name);

#endif
