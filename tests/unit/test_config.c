// SPDX-License-Identifier: MIT
/* vneuron.conf, as people and editors write it. */
#include "common/error.h"
#include "libvneuron/embedded/config.h"
#include "suite.h"

static const char *const spellings[] = {
	"state_dir = /srv/a b#1\nprofile = inf2.xlarge\n",
	"profile=inf2.xlarge\nstate_dir=/srv/a b#1",
	"\xef\xbb\xbfstate_dir = /srv/a b#1\r\nprofile = inf2.xlarge\r\n",
	"state_dir = /srv/a b#1\rprofile = inf2.xlarge\r",
	"# shared\n\n\tstate_dir = \"/srv/a b#1\" \nprofile = 'inf2.xlarge' # the small one\n",
};

START_TEST(every_spelling_reads_alike)
{
	struct vn_config config;

	write_text("conf", spellings[_i]);
	ck_assert_int_eq(vn_config_read(&config, "conf"), 0);
	ck_assert_str_eq(config.state_dir, "/srv/a b#1");
	ck_assert_str_eq(config.profile->name, "inf2.xlarge");
}
END_TEST

START_TEST(no_file_sets_nothing)
{
	struct vn_config config = { "stale", vn_profile_find(VN_DEFAULT_PROFILE) };

	ck_assert_int_eq(vn_config_read(&config, "absent"), 0);
	ck_assert_str_eq(config.state_dir, "");
	ck_assert_ptr_null(config.profile);
}
END_TEST

static const struct {
	const char *text;
	const char *message;
} mistakes[] = {
	{ "\r\n# one\r\nprofil = x\r\n", "conf:3: 'profil' is no setting; write" },
	{ "profile\n", "conf:1: 'profile' is no setting; write" },
	{ "\nprofile = inf9\n", "conf:2: 'inf9' is no profile; choose from inf1.xlarge, " },
	{ "state_dir = here\n", "conf:1: state_dir is 'here'; make it an absolute path" },
};

START_TEST(a_mistake_gives_its_line_and_cause)
{
	struct vn_config config;

	write_text("conf", mistakes[_i].text);
	ck_assert_int_eq(vn_config_read(&config, "conf"), -EINVAL);
	ck_assert_msg(strstr(vn_error(), mistakes[_i].message) == vn_error(), "%s", vn_error());
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_spelling_reads_alike, 0, ARRAY_SIZE(spellings));
	tcase_add_test(tests, no_file_sets_nothing);
	tcase_add_loop_test(tests, a_mistake_gives_its_line_and_cause, 0, ARRAY_SIZE(mistakes));
}
