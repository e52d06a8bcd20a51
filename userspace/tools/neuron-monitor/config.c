// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/config.h"

#include <stdlib.h>
#include <string.h>

#include "tools/shared/json_file.h"

#define DEFAULT_PERIOD_NS (5 * NSEC_PER_SEC)
#define MIN_PERIOD_NS 1e6
#define MAX_PERIOD_NS (24 * 3600e9)

struct reader {
	struct json_file file;
	struct job **tail;
};

/* What an entry takes over from those around it. */
struct scope {
	const struct group *groups;
	u64 period_ns;
	json_t *runtime; /* the entry that may have a tag filter */
};

#define reject(reader, parent, value, ...) \
	(vn_error_set(__VA_ARGS__), json_file_blame(&(reader)->file, parent, value))

static double unit_ns(const char *unit, size_t length)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = {
		{ "ns", 1 },  { "us", 1e3 }, { "µs", 1e3 },   { "ms", 1e6 },
		{ "s", 1e9 }, { "m", 60e9 }, { "h", 3600e9 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strlen(units[i].name) == length && !strncmp(unit, units[i].name, length))
			return units[i].ns;
	return 0;
}

/* As Go writes them: "1s", "1.5s", "1m30s". Returns 0 for anything else. */
static double duration_ns(const char *text)
{
	double sum = 0;

	while (*text) {
		size_t digits = strspn(text, "0123456789."),
		       letters = strcspn(text + digits, "0123456789.");
		double unit = unit_ns(text + digits, letters);
		char *end;

		sum += strtod(text, &end) * unit;
		if (!digits || !unit || end != text + digits)
			return 0;
		text += digits + letters;
	}
	return sum;
}

static int read_period(struct reader *reader, json_t *entry, struct scope *scope)
{
	json_t *value = json_object_get(entry, "period");
	double ns = duration_ns(json_string_value(value) ?: "");

	if (!value)
		return 0;
	if (ns < MIN_PERIOD_NS || ns > MAX_PERIOD_NS)
		return reject(
			reader, entry, value,
			"a period is a string with a unit, from \"1ms\" to \"24h\", such as \"5s\"");
	scope->period_ns = (u64)ns;
	return 0;
}

/* Checks that @entry is an object with no keys but a period and @keys, and reads that period. */
static int enter(struct reader *reader, json_t *parent, json_t *entry, const char *const keys[2],
		 struct scope *scope)
{
	const char *key;
	json_t *value;

	if (!json_is_object(entry))
		return reject(reader, parent, entry,
			      "an object must stand here, as in {\"%s\": ...}", keys[0]);
	json_object_foreach(entry, key, value)
		if (strcmp(key, "period") != 0 && strcmp(key, keys[0]) != 0 &&
		    (!keys[1] || strcmp(key, keys[1]) != 0))
			return reject(reader, entry, value,
				      "unknown key '%s'; this object takes %s%s%s and period", key,
				      keys[0], keys[1] ? ", " : "", keys[1] ?: "");
	return read_period(reader, entry, scope);
}

static int compile_filter(struct reader *reader, json_t *runtime, pcre2_code **filter)
{
	json_t *value = json_object_get(runtime, "tag_filter");
	PCRE2_UCHAR cause[256];
	PCRE2_SIZE offset;
	int code;

	if (!value)
		return 0;
	if (!json_is_string(value))
		return reject(reader, runtime, value,
			      "tag_filter must be a string, such as \".*\"");
	*filter = pcre2_compile((PCRE2_SPTR)json_string_value(value), PCRE2_ZERO_TERMINATED,
				PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY, &code, &offset,
				NULL);
	if (*filter)
		return 0;
	pcre2_get_error_message(code, cause, sizeof(cause));
	return reject(reader, runtime, value, "tag_filter '%s' is not a regular expression: %s",
		      json_string_value(value), (char *)cause);
}

static int add_job(struct reader *reader, const struct group *group, const struct scope *scope)
{
	struct job *job = calloc(1, sizeof(*job));

	if (!job)
		return vn_out_of_memory();
	*job = (struct job){ .group = group, .period_ns = scope->period_ns };
	*reader->tail = job;
	reader->tail = &job->next;
	return compile_filter(reader, scope->runtime, &job->tag_filter);
}

static int read_metric(struct reader *reader, json_t *list, json_t *entry, struct scope scope)
{
	int err = enter(reader, list, entry, (const char *const[]){ "type", NULL }, &scope);
	json_t *type = json_object_get(entry, "type");
	const char *name = json_string_value(type);

	if (err)
		return err;
	for (const struct group *group = scope.groups; name && group->name; group++)
		if (!strcmp(group->name, name))
			return add_job(reader, group, &scope);

	if (name)
		vn_error_set("'%s' is no type of %s metric", name,
			     scope.runtime ? "runtime" : "system");
	else
		vn_error_set("a metric needs a type, as a string");
	for (const struct group *group = scope.groups; group->name; group++)
		vn_error_append("%s%s", group == scope.groups ? "; choose from " : ", ",
				group->name);
	return json_file_blame(&reader->file, type ? entry : list, type ?: entry);
}

static int read_list(struct reader *reader, json_t *object, const char *key, struct scope scope,
		     int (*read_entry)(struct reader *reader, json_t *list, json_t *entry,
				       struct scope scope))
{
	json_t *list = json_object_get(object, key);
	int err = 0;

	if (list && !json_is_array(list))
		return reject(reader, object, list, "%s must be an array; put it in [ ]", key);
	for (size_t i = 0; i < json_array_size(list) && !err; i++)
		err = read_entry(reader, list, json_array_get(list, i), scope);
	return err;
}

static int read_runtime(struct reader *reader, json_t *list, json_t *entry, struct scope scope)
{
	int err = enter(reader, list, entry, (const char *const[]){ "metrics", "tag_filter" },
			&scope);

	scope.groups = runtime_groups;
	scope.runtime = entry;
	if (err)
		return err;
	return read_list(reader, entry, "metrics", scope, read_metric);
}

static int read_root(struct reader *reader, struct scope scope)
{
	static const char *const keys[] = { "neuron_runtimes", "system_metrics" };
	json_t *root = reader->file.root;
	int err = enter(reader, NULL, root, keys, &scope);

	if (err)
		return err;
	err = read_list(reader, root, keys[0], scope, read_runtime);
	if (err)
		return err;
	return read_list(reader, root, keys[1], scope, read_metric);
}

static int add_all(struct reader *reader, const struct group *groups, const struct scope *scope)
{
	int err = 0;

	for (; groups->name && !err; groups++)
		err = add_job(reader, groups, scope);
	return err;
}

int config_read(const char *path, struct job **jobs)
{
	struct scope scope = { .groups = system_groups, .period_ns = DEFAULT_PERIOD_NS };
	struct reader reader = { .tail = jobs };
	int err;

	if (!path) {
		err = add_all(&reader, runtime_groups, &scope);
		if (err)
			return err;
		return add_all(&reader, system_groups, &scope);
	}
	err = json_file_read(&reader.file, path);
	if (!err)
		err = read_root(&reader, scope);
	if (!err && !*jobs)
		err = reject(
			&reader, NULL, reader.file.root,
			"this asks for no metrics; list some under neuron_runtimes or system_metrics");
	json_file_free(&reader.file);
	return err;
}

void config_free(struct job *jobs)
{
	while (jobs) {
		struct job *next = jobs->next;

		pcre2_code_free(jobs->tag_filter);
		snapshot_assign(&jobs->last, NULL);
		free(jobs);
		jobs = next;
	}
}

bool job_covers(const struct job *job, const struct process *process)
{
	pcre2_match_data *match;
	int found;

	if (!job->group->of_runtime || !process->holds_cores)
		return false;
	if (!job->tag_filter)
		return true;
	match = pcre2_match_data_create(1, NULL);
	found = pcre2_match(job->tag_filter, (PCRE2_SPTR)process->label.tag, PCRE2_ZERO_TERMINATED,
			    0, 0, match, NULL);
	pcre2_match_data_free(match);
	return found >= 0;
}
