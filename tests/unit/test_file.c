// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "common/file.h"
#include "suite.h"

static const struct vn_blob parts[] = { { "new ", 4 }, { NULL, 0 }, { "text", 4 } };

static int stage(struct vn_staged_file *file, const char *path)
{
	return vn_file_stage(file, path, parts, ARRAY_SIZE(parts));
}

static void expect_contents(const char *path, const char *text)
{
	struct vn_blob blob;

	ck_assert_int_eq(vn_file_read(path, &blob), 0);
	ck_assert_uint_eq(blob.size, strlen(text));
	ck_assert(!strcmp(blob.data, text));
	free(blob.data);
}

static int files_in(const char *path)
{
	DIR *folder = opendir(path);
	int count = -2;

	ck_assert_ptr_nonnull(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

START_TEST(a_commit_replaces_the_file_and_keeps_its_mode)
{
	struct vn_staged_file file;
	struct stat status;

	write_text("out", "old");
	ck_assert_int_eq(chmod("out", 0640), 0);
	ck_assert_int_eq(stage(&file, "out"), 0);
	expect_contents("out", "old");
	ck_assert_int_eq(vn_file_commit(&file), 0);
	vn_file_discard(&file);
	expect_contents("out", "new text");
	ck_assert(!stat("out", &status) && (status.st_mode & ACCESSPERMS) == 0640);
	ck_assert_int_eq(files_in("."), 1);
}
END_TEST

static volatile sig_atomic_t child_ended;

static void note_child(int number)
{
	child_ended = true;
}

/* The library writes files too, inside other people's programs. */
START_TEST(replacing_a_file_leaves_no_trace_in_the_process)
{
	int descriptors = files_in("/proc/self/fd");
	struct vn_staged_file file;

	write_text("out", "old");
	signal(SIGCHLD, note_child);
	ck_assert(!stage(&file, "out") && !vn_file_commit(&file));
	ck_assert(!child_ended);
	ck_assert(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
	ck_assert_int_eq(files_in("/proc/self/fd"), descriptors);
}
END_TEST

START_TEST(a_discarded_file_leaves_nothing)
{
	struct vn_staged_file file;

	ck_assert_int_eq(stage(&file, "out"), 0);
	vn_file_discard(&file);
	ck_assert_int_eq(files_in("."), 0);
}
END_TEST

START_TEST(a_failed_write_keeps_the_old_file)
{
	struct rlimit saved, tiny;
	struct vn_staged_file file;
	int err;

	write_text("out", "old");
	signal(SIGXFSZ, SIG_IGN);
	ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &saved), 0);
	tiny = (struct rlimit){ 6, saved.rlim_max };
	/* Check reports through a file, so nothing is asserted under the limit. */
	setrlimit(RLIMIT_FSIZE, &tiny);
	err = stage(&file, "out");
	setrlimit(RLIMIT_FSIZE, &saved);

	ck_assert_int_eq(err, -EFBIG);
	ck_assert_str_eq(vn_error(), "cannot write out: File too large");
	expect_contents("out", "old");
	ck_assert_int_eq(files_in("."), 1);
}
END_TEST

START_TEST(a_failed_commit_leaves_no_temporary)
{
	struct vn_staged_file file;

	ck_assert_int_eq(stage(&file, "out"), 0);
	write_text("out/in-the-way", "");
	ck_assert_int_eq(vn_file_commit(&file), -EISDIR);
	ck_assert_int_eq(files_in("."), 1);
}
END_TEST

START_TEST(a_link_is_written_through)
{
	struct vn_staged_file file;
	struct stat status;

	write_text("folder/target", "old");
	ck_assert_int_eq(symlink("folder/target", "link"), 0);
	ck_assert(!stage(&file, "link") && !vn_file_commit(&file));
	expect_contents("folder/target", "new text");
	ck_assert(!lstat("link", &status) && S_ISLNK(status.st_mode));
}
END_TEST

START_TEST(pipes_are_written_and_read_in_place)
{
	/* More than the first read of a file of unknown size, and less than a pipe holds. */
	static char text[6001];
	struct vn_blob part = { text, sizeof(text) - 1 };
	struct vn_staged_file file;
	char path[32];
	int ends[2];

	memset(text, 'x', part.size);
	ck_assert_int_eq(pipe(ends), 0);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[1]);
	ck_assert(!vn_file_stage(&file, path, &part, 1) && !vn_file_commit(&file));
	close(ends[1]);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[0]);
	expect_contents(path, text);
	close(ends[0]);
}
END_TEST

START_TEST(failures_name_the_file_and_the_cause)
{
	struct vn_staged_file file;
	struct vn_blob blob;

	ck_assert_int_eq(vn_file_read("absent", &blob), -ENOENT);
	ck_assert_str_eq(vn_error(), "cannot read absent: No such file or directory");
	ck_assert_int_eq(vn_file_read(".", &blob), -EISDIR);
	ck_assert_ptr_null(blob.data);
	ck_assert_int_eq(stage(&file, "absent/out"), -ENOENT);
	ck_assert_str_eq(vn_error(), "cannot write absent/out: No such file or directory");
	ck_assert_int_eq(stage(&file, "."), -EISDIR);
}
END_TEST

START_TEST(a_line_comes_without_its_end)
{
	char line[8];

	write_text("two", "one\ntwo\n");
	write_text("empty", "");
	ck_assert(vn_file_read_line("two", line, sizeof(line)));
	ck_assert_str_eq(line, "one");
	ck_assert(!vn_file_read_line("empty", line, sizeof(line)));
	ck_assert(!vn_file_read_line("absent", line, sizeof(line)));
	expect_contents("empty", "");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_commit_replaces_the_file_and_keeps_its_mode);
	tcase_add_test(tests, replacing_a_file_leaves_no_trace_in_the_process);
	tcase_add_test(tests, a_discarded_file_leaves_nothing);
	tcase_add_test(tests, a_failed_write_keeps_the_old_file);
	tcase_add_test(tests, a_failed_commit_leaves_no_temporary);
	tcase_add_test(tests, a_link_is_written_through);
	tcase_add_test(tests, pipes_are_written_and_read_in_place);
	tcase_add_test(tests, failures_name_the_file_and_the_cause);
	tcase_add_test(tests, a_line_comes_without_its_end);
}
