/* SPDX-License-Identifier: MIT */
/* Traces of when each instruction ran, as JSON that Perfetto opens. */
#ifndef VNEURON_NRT_PROFILE_H
#define VNEURON_NRT_PROFILE_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Records the model's executions from now on. A model has one profile at a time. */
NRT_STATUS nrt_profile_start(nrt_model_t *model, const char *path);
/* Ends the profile that was started with @path and writes it there. If that fails, it goes on. */
NRT_STATUS nrt_profile_stop(const char *path);

/*
 * An inspection records the system trace and each model's profile, and writes them to a new folder
 * at nrt_inspect_stop(), nrt_close() or the program's exit. It may begin before nrt_init().
 */
typedef struct nrt_inspect_config nrt_inspect_config_t;

typedef enum {
	NRT_INSPECT_DEVICE_PROFILE_MODE_DISABLED = 0,
	NRT_INSPECT_DEVICE_PROFILE_MODE_MODEL = 1,  /* the first execution of each model */
	NRT_INSPECT_DEVICE_PROFILE_MODE_SESSION = 2 /* all of them */
} nrt_inspect_device_profile_mode_t;

/* As the NEURON_RT_INSPECT_* variables say. It does nothing if one is under way. */
NRT_STATUS nrt_inspect_begin(void);
/* Ignores the variables, and records nothing unless @config enables one of the two kinds. */
NRT_STATUS nrt_inspect_begin_with_options(nrt_inspect_config_t *config);
/* Ends it even if its files cannot be written, and does nothing if there is none. */
NRT_STATUS nrt_inspect_stop(void);

/* The defaults: not enabled; every activity, core and event; the mode MODEL; ./output. */
NRT_STATUS nrt_inspect_config_allocate(nrt_inspect_config_t **config);
NRT_STATUS nrt_inspect_config_set_defaults(nrt_inspect_config_t *config);
NRT_STATUS nrt_inspect_config_free(nrt_inspect_config_t *config);
NRT_STATUS nrt_inspect_config_set_enable_inspect(nrt_inspect_config_t *config, bool enabled);
/* Without the one above: only the system trace, which is written only if an execution failed. */
NRT_STATUS nrt_inspect_config_set_enable_inspect_on_fail(nrt_inspect_config_t *config,
							 bool enabled);
NRT_STATUS nrt_inspect_config_set_output_dir(nrt_inspect_config_t *config, const char *folder);
/* A label, which is written with the system trace. */
NRT_STATUS nrt_inspect_config_set_session_id(nrt_inspect_config_t *config, int id);
NRT_STATUS nrt_inspect_config_set_inspect_device_profile_mode(
	nrt_inspect_config_t *config, nrt_inspect_device_profile_mode_t mode);

/* These three are like those of nrt_sys_trace.h. */
NRT_STATUS nrt_inspect_config_set_sys_trace_max_events_per_nc(nrt_inspect_config_t *config,
							      uint64_t count);
NRT_STATUS nrt_inspect_config_set_capture_enabled_for_nc(nrt_inspect_config_t *config,
							 uint32_t core, bool enabled);
NRT_STATUS nrt_inspect_config_set_capture_enabled_for_event_type_string(
	nrt_inspect_config_t *config, const char *type, bool enabled);

/* "system_profile", "device_profile" or "all". Any other can be turned off, but not on. */
NRT_STATUS nrt_inspect_config_set_activity(nrt_inspect_config_t *config, const char *activity,
					   bool enabled);
/* The array and each string are from malloc(). */
NRT_STATUS nrt_inspect_config_get_all_activity_types(const char ***list, size_t *count);
NRT_STATUS nrt_inspect_config_get_enabled_activity_types(nrt_inspect_config_t *config,
							 const char ***list, size_t *count);
void nrt_inspect_config_free_activity_types(const char **list, size_t count);

#ifdef __cplusplus
}
#endif

#endif
