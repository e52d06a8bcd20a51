/* SPDX-License-Identifier: MIT */
/*
 * A bit in a ZIP archive says that a member's name is UTF-8, and NumPy goes by it. libzip will
 * not set it for a name with a control character, and refuses an archive in which it is set for
 * one. These two change the bit in an archive's bytes, and leave a damaged archive to libzip.
 */
#ifndef VN_TOOL_ZIP_NAMES_H
#define VN_TOOL_ZIP_NAMES_H

#include "common/file.h"

/* After libzip has written it: sets the bit for each name that is UTF-8. */
void zip_names_mark(struct vn_blob *archive);
/* Before libzip reads it: clears the bit for all. */
void zip_names_unmark(struct vn_blob *archive);

#endif
