/* SPDX-License-Identifier: MIT */
#ifndef RT_PROFILE_H
#define RT_PROFILE_H

/* Writes the profiles that nobody stopped. For nrt_close(), when no other thread has entered. */
void rt_finish_profiles(void);

#endif
