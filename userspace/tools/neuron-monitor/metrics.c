// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/metrics.h"

#include <stdlib.h>

#include "common/text.h"
#include "tools/neuron-monitor/families.h"

#define get json_object_get

/* Room for the longest tag. */
struct label {
	char s[VN_ESCAPED_SIZE(256)];
};

static struct label label_from(const json_t *text)
{
	struct label label;

	vn_escape(label.s, sizeof(label.s), json_string_value(text) ?: "");
	return label;
}

#define label_of(object, key) label_from(get(object, key))

static void write_label(FILE *stream, const char *prefix, const char *value)
{
	fprintf(stream, "%s=\"", prefix);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', stream);
		fputc(*value, stream);
	}
	fputc('"', stream);
}

/* The labels that tell a runtime's series from the others', for the caller to free; or NULL. */
static char *identity_of(const json_t *runtime)
{
	const json_t *pod = get(runtime, "k8s_info");
	char *labels = NULL;
	size_t size;
	FILE *stream = open_memstream(&labels, &size);

	if (!stream)
		return NULL;
	write_label(stream, ",runtime_tag", label_of(runtime, "neuron_runtime_tag").s);
	if (pod) {
		write_label(stream, ",namespace", label_of(pod, "namespace").s);
		write_label(stream, ",pod", label_of(pod, "pod_name").s);
		write_label(stream, ",container",
			    label_from(json_array_get(get(pod, "container_name"), 0)).s);
	}
	fclose(stream);
	return labels;
}

/* Collects into @tags[@tag]. At a tag's first mention, that goes on from @old, or starts afresh. */
static void collect(const struct family *family, json_t *tags, json_t *old, const char *tag,
		    json_t *source)
{
	json_t *group = get(source, family->group), *kept = get(old, tag);

	if (!get(tags, tag)) {
		bool goes_on = kept && (family->is_counter || !group);

		json_object_set_new(tags, tag, goes_on ? json_incref(kept) : json_object());
	}
	if (group)
		family->collect(get(tags, tag), group, family->key);
}

static json_t *collect_family(const struct family *family, json_t *old, json_t *report)
{
	json_t *tags = json_object(), *runtime;
	size_t index;

	if (family->source != FROM_RUNTIME) {
		collect(family, tags, old, "",
			family->source == FROM_SYSTEM ? get(report, "system_data") : report);
		return tags;
	}
	json_array_foreach(get(report, "neuron_runtime_data"), index, runtime) {
		char *identity = identity_of(runtime);

		if (identity)
			collect(family, tags, old, identity, get(runtime, "report"));
		free(identity);
	}
	return tags;
}

void metrics_update(struct metrics *metrics, json_t *report)
{
	json_t *series = json_object();

	for (const struct family *family = families; family->name; family++)
		json_object_set_new(series, family->name,
				    collect_family(family, get(metrics->series, family->name),
						   report));
	metrics_free(metrics);
	metrics->series = series;
	metrics->instance = json_incref(get(report, "instance_info"));
}

static void write_instance_labels(FILE *stream, const json_t *instance)
{
	write_label(stream, "instance_name", label_of(instance, "instance_name").s);
	write_label(stream, ",instance_id", label_of(instance, "instance_id").s);
	write_label(stream, ",instance_type", label_of(instance, "instance_type").s);
	write_label(stream, ",availability_zone",
		    label_of(instance, "instance_availability_zone").s);
	write_label(stream, ",region", label_of(instance, "instance_region").s);
	write_label(stream, ",subnet_id", label_of(instance, "subnet_id").s);
}

static void write_family(const struct metrics *metrics, const struct family *family, FILE *stream)
{
	const char *tag, *labels;
	json_t *series, *value;

	fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
		family->is_counter ? "counter" : "gauge");
	json_object_foreach(get(metrics->series, family->name), tag, series) {
		json_object_foreach(series, labels, value) {
			fprintf(stream, "%s{", family->name);
			write_instance_labels(stream, metrics->instance);
			fprintf(stream, "%s%s} %.15g\n", tag, labels, json_number_value(value));
		}
	}
}

void metrics_write(const struct metrics *metrics, FILE *stream)
{
	for (const struct family *family = families; family->name; family++)
		write_family(metrics, family, stream);
}

void metrics_free(struct metrics *metrics)
{
	json_decref(metrics->series);
	json_decref(metrics->instance);
	*metrics = (struct metrics){};
}
