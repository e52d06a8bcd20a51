// SPDX-License-Identifier: MIT
#include "libnrt/inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "libnrt/events_json.h"
#include "libnrt/inspect_config.h"
#include "libnrt/profile.h"

/* Room for the folder, and any name that is put in it. */
#define PATH_SIZE (PATH_MAX + 64)
/* As a model's @inspected_in: no inspection is to profile it any more. */
#define NEVER_AGAIN UINT64_MAX

/* Guards @session, and changes of @rt_inspecting. It may be taken inside the runtime's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
bool rt_inspecting;
static struct {
	u64 number;
	int id;
	nrt_inspect_device_profile_mode_t mode;
	bool has_trace;
	bool keeps_trace;
	char folder[PATH_MAX];
} session;

/* The files are the parent's to write. */
static void forget_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	rt_inspecting = false;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* If one cannot be made, @path is left cut off after it. */
static int make_folders(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(path, 0777) && errno != EEXIST)
			return -1;
	}
	return mkdir(path, 0777);
}

/* Ranks on many nodes may share @parent. The result is absolute, as the program may chdir(). */
static NRT_STATUS make_session_folder(const char *parent)
{
	NRT_STATUS status = NRT_SUCCESS;
	struct utsname host;
	char *path;

	uname(&host);
	if (asprintf(&path, "%s/%s_pid_%d/%llu", parent, host.nodename, getpid(),
		     vn_clock_ns(CLOCK_REALTIME)) < 0)
		return rt_out_of_memory();
	if (make_folders(path) || !realpath(path, session.folder))
		status = vn_fail(NRT_FAILURE,
				 "cannot make the folder '%.256s': %s; name another for the "
				 "inspection's output",
				 path, strerror(errno));
	free(path);
	return status;
}

static NRT_STATUS open_session(const struct nrt_inspect_config *config)
{
	bool has_profiles = config->always && (config->activities & BIT(RT_DEVICE_PROFILE));
	NRT_STATUS status = NRT_SUCCESS;

	session.number++;
	session.id = config->session_id;
	session.mode = has_profiles ? config->mode : NRT_INSPECT_DEVICE_PROFILE_MODE_DISABLED;
	session.has_trace = config->activities & BIT(RT_SYSTEM_PROFILE);
	session.keeps_trace = config->always;
	if (session.has_trace)
		status = rt_events_start(RT_TRACED_BY_INSPECTION, &config->trace);
	if (status)
		return status;
	status = make_session_folder(config->folder);
	if (!status)
		WRITE_ONCE(rt_inspecting, true);
	else if (session.has_trace)
		rt_events_stop(RT_TRACED_BY_INSPECTION);
	return status;
}

/* @may_join: one that is under way will do. */
static NRT_STATUS begin(const struct nrt_inspect_config *config, bool may_join)
{
	NRT_STATUS status = NRT_SUCCESS;

	pthread_mutex_lock(&lock);
	if (!rt_inspecting)
		status = open_session(config);
	else if (!may_join)
		status = vn_fail(NRT_INVALID,
				 "an inspection is under way already; call "
				 "nrt_inspect_stop(), or unset NEURON_RT_INSPECT_ENABLE");
	pthread_mutex_unlock(&lock);
	return status;
}

NRT_STATUS rt_inspect_if_enabled(void)
{
	struct nrt_inspect_config config;
	NRT_STATUS status = rt_inspect_read_variables(&config, false);

	return status || !rt_inspect_is_enabled(&config) ? status : begin(&config, true);
}

NRT_STATUS nrt_inspect_begin(void)
{
	struct nrt_inspect_config config;
	NRT_STATUS status = rt_inspect_read_variables(&config, true);

	return rt_report(status ?: begin(&config, true));
}

NRT_STATUS nrt_inspect_begin_with_options(nrt_inspect_config_t *config)
{
	if (config && rt_inspect_is_enabled(config))
		return rt_report(begin(config, false));
	rt_log(RT_WARN, __func__,
	       "nothing is recorded, as the options do not enable it; call "
	       "nrt_inspect_config_set_enable_inspect() first");
	return NRT_SUCCESS;
}

static void start_profile(struct rt_model *model)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "%s/model_%llu.json", session.folder, (u64)model->handle);
	if (rt_start_profile(model, path, true))
		rt_log(RT_WARN, "nrt_execute", "the inspection leaves out model %p: %s",
		       (void *)model->handle, vn_error());
	model->inspected_in = session.number;
}

void rt_inspect_before(struct rt_model *model)
{
	pthread_mutex_lock(&lock);
	if (rt_inspecting && session.mode && model->inspected_in < session.number)
		start_profile(model);
	pthread_mutex_unlock(&lock);
}

void rt_inspect_after(const struct rt_model *model, NRT_STATUS status)
{
	pthread_mutex_lock(&lock);
	if (status)
		session.keeps_trace = true;
	else if (rt_inspecting && session.mode == NRT_INSPECT_DEVICE_PROFILE_MODE_MODEL)
		rt_report_as("nrt_execute", rt_finish_automatic_profiles(model));
	pthread_mutex_unlock(&lock);
}

void rt_inspect_unload(struct rt_model *model)
{
	pthread_mutex_lock(&lock);
	model->inspected_in = NEVER_AGAIN;
	if (rt_inspecting)
		rt_report_as("nrt_unload", rt_finish_automatic_profiles(model));
	pthread_mutex_unlock(&lock);
}

static NRT_STATUS write_trace(void)
{
	struct vn_staged_file file;
	struct rt_records records;
	char path[PATH_SIZE];
	struct vn_blob json;
	NRT_STATUS status = rt_events_take(0, VN_MAX_LISTED_CORES, 0, &records);

	if (status)
		return status;
	status = rt_json_for_viewers(&records, session.id, &json);
	rt_records_free(&records);
	if (status)
		return status;
	snprintf(path, sizeof(path), "%s/system.json", session.folder);
	if (vn_file_stage(&file, path, &json, 1) || vn_file_commit(&file))
		status = NRT_FAILURE;
	free(json.data);
	return status;
}

static NRT_STATUS close_session(void)
{
	NRT_STATUS status = rt_finish_automatic_profiles(NULL);

	WRITE_ONCE(rt_inspecting, false);
	if (session.has_trace) {
		if (session.keeps_trace)
			status = write_trace() ?: status;
		rt_events_stop(RT_TRACED_BY_INSPECTION);
	}
	/* It stays if it has files. */
	rmdir(session.folder);
	return status;
}

NRT_STATUS rt_inspect_finish(void)
{
	NRT_STATUS status = NRT_SUCCESS;

	pthread_mutex_lock(&lock);
	if (rt_inspecting)
		status = close_session();
	pthread_mutex_unlock(&lock);
	return status;
}

NRT_STATUS nrt_inspect_stop(void)
{
	return rt_report(rt_inspect_finish());
}
