/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_STRIP_H
#define VN_ONNX_STRIP_H

#include "common/file.h"

/*
 * Copies a model, with the place of each large weight for its bytes, which protobuf-c would
 * copy. @stripped has room for all of @file. Damage is copied as it is, for that to refuse.
 */
void strip_weights(const struct vn_blob *file, struct vn_blob *stripped);

#endif
