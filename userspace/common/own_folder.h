/* SPDX-License-Identifier: MIT */
/* Where a user's embedded machines are, unless they say otherwise. */
#ifndef VN_OWN_FOLDER_H
#define VN_OWN_FOLDER_H

#define VN_OWN_FOLDER_SIZE 32
#define VN_OR_ANOTHER_FOLDER ", or point VNEURON_STATE_DIR at another folder"

/* Fails, with a message, if what is there already is not private to the user. */
int vn_make_own_folder(char path[VN_OWN_FOLDER_SIZE]);

#endif
