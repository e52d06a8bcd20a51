// SPDX-License-Identifier: MIT
#include "libnrt/inspect_config.h"

#include <stdlib.h>
#include <string.h>

#include "libnrt/settings.h"
#include "libnrt/status.h"

#define OUTPUT_DIR "NEURON_RT_INSPECT_OUTPUT_DIR"

static const char *const activity_names[] = {
	[RT_SYSTEM_PROFILE] = "system_profile",
	[RT_DEVICE_PROFILE] = "device_profile",
};

static const struct rt_names activities = { "activity", ARRAY_SIZE(activity_names),
					    activity_names };

static void set_defaults(struct nrt_inspect_config *config)
{
	*config = (struct nrt_inspect_config){
		.activities = rt_all_of(&activities),
		.mode = NRT_INSPECT_DEVICE_PROFILE_MODE_MODEL,
		.session_id = 1,
		.trace = rt_trace_defaults(),
		.folder = "./output",
	};
}

static NRT_STATUS set_folder(struct nrt_inspect_config *config, const char *folder)
{
	if (!folder)
		return rt_null("the folder's name");
	if (!*folder || strlen(folder) >= sizeof(config->folder))
		return vn_fail(NRT_INVALID, "the folder's name has %zu bytes; give it 1 to %zu",
			       strlen(folder), sizeof(config->folder) - 1);
	memcpy(config->folder, folder, strlen(folder) + 1);
	return NRT_SUCCESS;
}

static NRT_STATUS read_activities(struct nrt_inspect_config *config)
{
	static const struct vn_choice modes[] = {
		{ "0", NRT_INSPECT_DEVICE_PROFILE_MODE_DISABLED },
		{ "1", NRT_INSPECT_DEVICE_PROFILE_MODE_MODEL },
		{ "model", NRT_INSPECT_DEVICE_PROFILE_MODE_MODEL },
		{ "session", NRT_INSPECT_DEVICE_PROFILE_MODE_SESSION },
		{},
	};
	int mode = NRT_INSPECT_DEVICE_PROFILE_MODE_DISABLED;
	bool system = true;
	NRT_STATUS status = rt_read_choice("NEURON_RT_INSPECT_DEVICE_PROFILE", modes, &mode);

	if (!status)
		status = rt_read_flag("NEURON_RT_INSPECT_SYSTEM_PROFILE", &system);
	config->mode = mode;
	if (!system)
		config->activities &= ~BIT(RT_SYSTEM_PROFILE);
	return status;
}

NRT_STATUS rt_inspect_read_variables(struct nrt_inspect_config *config, bool asked)
{
	const char *folder = secure_getenv(OUTPUT_DIR);
	NRT_STATUS status;

	set_defaults(config);
	status = rt_read_flag("NEURON_RT_INSPECT_ENABLE", &config->always);
	if (!status)
		status = rt_read_flag("NEURON_RT_INSPECT_ON_FAIL", &config->on_failure);
	config->always |= asked && !config->on_failure;
	/* The others may have been left set for AWS's runtime, and must then stop no program. */
	if (status || !rt_inspect_is_enabled(config))
		return status;
	if (folder && *folder && set_folder(config, folder))
		return vn_fail_at(NRT_INVALID, "%s", OUTPUT_DIR);
	return read_activities(config) ?: rt_trace_read_variables(&config->trace);
}

NRT_STATUS nrt_inspect_config_allocate(nrt_inspect_config_t **config)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	*config = malloc(sizeof(**config));
	if (!*config)
		return rt_report(rt_out_of_memory());
	set_defaults(*config);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_defaults(nrt_inspect_config_t *config)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	set_defaults(config);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_free(nrt_inspect_config_t *config)
{
	free(config);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_enable_inspect(nrt_inspect_config_t *config, bool enabled)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	config->always = enabled;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_enable_inspect_on_fail(nrt_inspect_config_t *config, bool enabled)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	config->on_failure = enabled;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_output_dir(nrt_inspect_config_t *config, const char *folder)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	return rt_report(set_folder(config, folder));
}

NRT_STATUS nrt_inspect_config_set_session_id(nrt_inspect_config_t *config, int id)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	config->session_id = id;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_inspect_device_profile_mode(
	nrt_inspect_config_t *config, nrt_inspect_device_profile_mode_t mode)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	if ((unsigned int)mode > NRT_INSPECT_DEVICE_PROFILE_MODE_SESSION)
		return rt_report(vn_fail(NRT_INVALID,
					 "%d is no mode; pass an nrt_inspect_device_profile_mode_t",
					 mode));
	config->mode = mode;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_sys_trace_max_events_per_nc(nrt_inspect_config_t *config,
							      uint64_t count)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	rt_trace_set_max_events(&config->trace, count);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_set_capture_enabled_for_nc(nrt_inspect_config_t *config,
							 uint32_t core, bool enabled)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	return rt_report(rt_trace_switch_core(&config->trace, core, enabled));
}

NRT_STATUS nrt_inspect_config_set_capture_enabled_for_event_type_string(
	nrt_inspect_config_t *config, const char *type, bool enabled)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	return rt_report(rt_names_switch(&rt_event_types, &config->trace.types, type, enabled));
}

NRT_STATUS nrt_inspect_config_set_activity(nrt_inspect_config_t *config, const char *activity,
					   bool enabled)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	if (!activity || strcasecmp(activity, "all") != 0)
		return rt_report(
			rt_names_switch(&activities, &config->activities, activity, enabled));
	config->activities = enabled ? rt_all_of(&activities) : 0;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_inspect_config_get_all_activity_types(const char ***list, size_t *count)
{
	return rt_report(rt_names_list(&activities, rt_all_of(&activities), list, count));
}

NRT_STATUS nrt_inspect_config_get_enabled_activity_types(nrt_inspect_config_t *config,
							 const char ***list, size_t *count)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	return rt_report(rt_names_list(&activities, config->activities, list, count));
}

void nrt_inspect_config_free_activity_types(const char **list, size_t count)
{
	rt_names_free(list, count);
}
