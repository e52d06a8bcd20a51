// SPDX-License-Identifier: MIT
#include "suite.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only there to end a hang. */
#define TIMEOUT_SECONDS 300

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	return memory;
}

void write_text(const char *path, const char *text)
{
	char folder[PATH_MAX];
	FILE *stream;

	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
		ck_assert(!mkdir(folder, 0777) || errno == EEXIST);
	}
	stream = fopen(path, "we");
	ck_assert_ptr_nonnull(stream);
	fputs(text, stream);
	ck_assert_int_eq(fclose(stream), 0);
}

static void start_test(void)
{
	char folder[] = "test-XXXXXX";

	seed_random(0);
	ck_assert(mkdtemp(folder) && !chdir(folder));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

int main(void)
{
	char root[] = "/tmp/vneuron-unit-XXXXXX";
	SRunner *runner;
	Suite *suite;
	TCase *tests;
	int failures;

	if (!mkdtemp(root) || chdir(root)) {
		perror(root);
		return EXIT_FAILURE;
	}
	suite = suite_create(program_invocation_short_name);
	tests = tcase_create("unit");
	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tests, start_test, NULL);
	add_tests(tests);
	suite_add_tcase(suite, tests);

	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failures = srunner_ntests_failed(runner);
	srunner_free(runner);
	nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
