// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/report.h"

#include "tools/neuron-monitor/chips.h"
#include "tools/neuron-monitor/pods.h"

static bool is_due(const struct job *job, const struct snapshot *now)
{
	return job->due_ns <= now->monotonic_ns;
}

/* Takes @body. */
static void add_group(json_t *groups, const struct job *job, double seconds, json_t *body)
{
	json_t *group = json_pack("{sf}", "period", seconds);

	json_object_update_new(group, body);
	json_object_set_new(group, "error", json_string(""));
	json_object_set_new(groups, job->group->name, group);
}

/* Where two entries ask for the same of a process, the first decides, or counts would double. */
static const struct job *job_for(const struct job *jobs, const struct group *group,
				 const struct process *process)
{
	for (const struct job *job = jobs; job; job = job->next)
		if (job->group == group && (!process || job_covers(job, process)))
			return job;
	return NULL;
}

static void add_runtime(json_t *runtimes, const struct job *jobs, struct snapshot *now,
			const struct process *process)
{
	json_t *groups = json_object();
	bool covered = false;

	for (const struct group *group = runtime_groups; group->name; group++) {
		const struct job *job = job_for(jobs, group, process);
		struct interval interval = { job ? job->last : NULL, now };

		covered |= job != NULL;
		if (job && is_due(job, now))
			add_group(groups, job, process_activity(&interval, process).seconds,
				  group->of_runtime(&interval, process));
	}
	/* It is listed even with nothing due, since to be absent is to have ended. */
	if (covered)
		json_array_append_new(runtimes,
				      json_pack("{si so ss sO so*}", "pid", process->pid,
						"neuron_runtime_tag", json_text(process->label.tag),
						"error", "", "report", groups, "k8s_info",
						pod_info(process->pod)));
	json_decref(groups);
}

static json_t *system_data(const struct job *jobs, struct snapshot *now)
{
	json_t *groups = json_object();

	for (const struct group *group = system_groups; group->name; group++) {
		const struct job *job = job_for(jobs, group, NULL);
		struct interval interval = { job ? job->last : NULL, now };

		if (job && is_due(job, now))
			add_group(groups, job, interval_seconds(&interval),
				  group->of_system(&interval));
	}
	return groups;
}

static json_t *instance_info(const struct snapshot *now,
			     const struct drm_vneuron_device_info *device)
{
	/* clang-format off */
	return json_pack("{so ss ss ss ss ss ss ss ss}",
			 "instance_name", json_text(now->host.name),
			 "instance_id", instance_id(now).s,
			 "instance_type", device->profile,
			 "instance_availability_zone", "",
			 "instance_availability_zone_id", "",
			 "instance_region", "",
			 "ami_id", "",
			 "subnet_id", "",
			 "error", "");
	/* clang-format on */
}

static json_t *hardware_info(const struct snapshot *now,
			     const struct drm_vneuron_device_info *device)
{
	struct chip_names names = chip_names(now);

	/* clang-format off */
	return json_pack("{ss ss ss si sI si si ss}",
			 "neuron_device_type", names.type,
			 "neuron_device_version", names.device_version,
			 "neuroncore_version", names.core_version,
			 "neuron_device_count", now->device_count,
			 "neuron_device_memory_size", (json_int_t)device->memory_size,
			 "neuroncore_per_device_count", device->core_count,
			 "logical_neuroncore_config", now->core_size ?: 1,
			 "error", now->error);
	/* clang-format on */
}

/* On the grid of its period, so that groups stay in step. Turns that were missed are dropped. */
static void reschedule(struct job *job, struct snapshot *now)
{
	u64 due = job->due_ns ?: now->monotonic_ns;

	job->due_ns = due + ((now->monotonic_ns - due) / job->period_ns + 1) * job->period_ns;
	/* Or all that the devices have counted would be reported again, once they answer. */
	if (!*now->error)
		snapshot_assign(&job->last, now);
}

json_t *report_make(struct job *jobs, struct snapshot *now)
{
	static const struct drm_vneuron_device_info none;
	const struct drm_vneuron_device_info *device = now->devices ? &now->devices[0].info : &none;
	json_t *runtimes = json_array(), *report;

	for_each_process(process, now)
		add_runtime(runtimes, jobs, now, process);
	/* clang-format off */
	report = json_pack("{so so so so so*}",
			   "neuron_runtime_data", runtimes,
			   "system_data", system_data(jobs, now),
			   "instance_info", instance_info(now, device),
			   "neuron_hardware_info", hardware_info(now, device),
			   "neuron_k8s_info", pods_info(now));
	/* clang-format on */
	for (struct job *job = jobs; job; job = job->next)
		if (is_due(job, now))
			reschedule(job, now);
	return report;
}

u64 report_next_due(const struct job *jobs)
{
	u64 due = UINT64_MAX;

	for (const struct job *job = jobs; job; job = job->next)
		due = min(due, job->due_ns);
	return due;
}
