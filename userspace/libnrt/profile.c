// SPDX-License-Identifier: MIT
/* Per-instruction traces, each known by the name of its file. */
#include "libnrt/profile.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "nrt/nrt_profile.h"

struct profile {
	struct profile *next;
	struct rt_model *model; /* a reference, so that the trace outlasts an unload */
	bool automatic;		/* an inspection's, which the program knows nothing of */
	char path[];
};

/* Guards @profiles. It is taken inside rt_enter(), or inside inspect.c's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct profile *profiles;

/* The link to the profile of @path, or the end of the list. */
static struct profile **find(const char *path)
{
	struct profile **link = &profiles;

	while (*link && strcmp((*link)->path, path) != 0)
		link = &(*link)->next;
	return link;
}

static NRT_STATUS start_traces(const struct rt_model *model)
{
	for (unsigned int i = 0; i < model->count; i++) {
		int err = vneuron_trace_start(model->replicas[i]);
		NRT_STATUS status = rt_status(err);

		if (!err)
			continue;
		if (i)
			vneuron_trace_stop(model->replicas, i, NULL);
		if (err == -EALREADY)
			return vn_fail(
				NRT_INVALID,
				"the model has a profile already; call nrt_profile_stop() or "
				"nrt_inspect_stop() first");
		return status;
	}
	return NRT_SUCCESS;
}

static NRT_STATUS add(struct rt_model *model, const char *path, bool automatic)
{
	struct profile **end = find(path), *profile;
	NRT_STATUS status;

	if (*end)
		return vn_fail(NRT_INVALID,
			       "a profile is being recorded for '%s' already; stop it, or name "
			       "another file",
			       path);
	profile = calloc(1, sizeof(*profile) + strlen(path) + 1);
	if (!profile)
		return rt_out_of_memory();
	status = start_traces(model);
	if (status) {
		free(profile);
		return status;
	}
	refcount_inc(&model->refs);
	profile->model = model;
	profile->automatic = automatic;
	memcpy(profile->path, path, strlen(path) + 1);
	*end = profile;
	return NRT_SUCCESS;
}

NRT_STATUS rt_start_profile(struct rt_model *model, const char *path, bool automatic)
{
	NRT_STATUS status;

	if (!path)
		return rt_null("the file's name");
	pthread_mutex_lock(&lock);
	status = add(model, path, automatic);
	pthread_mutex_unlock(&lock);
	return status;
}

NRT_STATUS nrt_profile_start(nrt_model_t *handle, const char *path)
{
	return rt_report(rt_with(runtime, rt_with_model(model, handle,
							rt_start_profile(model, path, false))));
}

static NRT_STATUS save(const struct profile *profile)
{
	const struct rt_model *model = profile->model;

	/* A full disk's ENOSPC is not a full device's. */
	if (vneuron_trace_stop(model->replicas, model->count, profile->path))
		return vn_fail(NRT_FAILURE, "%s", vneuron_error());
	return NRT_SUCCESS;
}

static void drop(struct profile **link)
{
	struct profile *profile = *link;

	*link = profile->next;
	rt_model_put(profile->model);
	free(profile);
}

static NRT_STATUS stop(const char *path)
{
	struct profile **link;
	NRT_STATUS status;

	if (!path)
		return rt_null("the file's name");
	pthread_mutex_lock(&lock);
	link = find(path);
	if (*link)
		status = save(*link);
	else
		status = vn_fail(NRT_INVALID,
				 "no profile is being recorded for '%s'; pass the name that "
				 "nrt_profile_start() was given",
				 path);
	if (!status)
		drop(link);
	pthread_mutex_unlock(&lock);
	return status;
}

NRT_STATUS nrt_profile_stop(const char *path)
{
	return rt_report(rt_with(runtime, stop(path)));
}

/* Unlike stop(), it ends the profile even if that cannot be written. */
static NRT_STATUS finish(struct profile **link)
{
	const struct rt_model *model = (*link)->model;
	NRT_STATUS status = save(*link);

	if (status)
		vneuron_trace_stop(model->replicas, model->count, NULL);
	drop(link);
	return status;
}

NRT_STATUS rt_finish_automatic_profiles(const struct rt_model *model)
{
	NRT_STATUS status = NRT_SUCCESS;

	pthread_mutex_lock(&lock);
	for (struct profile **link = &profiles; *link;) {
		if ((*link)->automatic && (!model || (*link)->model == model))
			status = finish(link) ?: status;
		else
			link = &(*link)->next;
	}
	pthread_mutex_unlock(&lock);
	return status;
}

void rt_finish_profiles(void)
{
	pthread_mutex_lock(&lock);
	while (profiles)
		rt_report_as("nrt_close", finish(&profiles));
	pthread_mutex_unlock(&lock);
}
