// SPDX-License-Identifier: MIT
#include <string.h>

#include "common/extents.h"
#include "suite.h"

#define RANGE 512
#define PIECES 64

static u64 take(struct vn_extents *extents, u64 size)
{
	u64 start;

	ck_assert_int_eq(vn_extents_take(extents, size, &start), 0);
	return start;
}

START_TEST(the_smallest_gap_that_fits_is_used)
{
	struct vn_extents extents;
	u64 start;

	ck_assert_int_eq(vn_extents_init(&extents, 100), 0);
	for (u64 i = 0; i < 10; i++)
		ck_assert_uint_eq(take(&extents, 10), 10 * i);
	ck_assert_int_eq(vn_extents_take(&extents, 1, &start), -ENOSPC);

	vn_extents_give(&extents, 0, 10);
	vn_extents_give(&extents, 20, 10);
	vn_extents_give(&extents, 70, 10);
	ck_assert_int_eq(vn_extents_take(&extents, 11, &start), -ENOSPC);
	vn_extents_give(&extents, 10, 10);
	ck_assert_uint_eq(take(&extents, 8), 70);
	ck_assert_uint_eq(take(&extents, 30), 0);
	vn_extents_fini(&extents);
}
END_TEST

START_TEST(random_use_agrees_with_a_bitmap)
{
	static const char unused[RANGE];
	struct vn_extent pieces[PIECES] = {};
	struct vn_extents extents;
	char used[RANGE] = {};

	ck_assert_int_eq(vn_extents_init(&extents, RANGE), 0);
	for (int round = 0; round < 20000; round++) {
		struct vn_extent *piece = &pieces[random_below(PIECES)];
		u64 size = 1 + random_below(32);

		if (piece->size) {
			vn_extents_give(&extents, piece->start, piece->size);
			memset(used + piece->start, 0, piece->size);
			piece->size = 0;
		} else if (vn_extents_take(&extents, size, &piece->start)) {
			expect(!memmem(used, RANGE, unused, size), "%llu would have fitted", size);
		} else {
			expect(piece->start + size <= RANGE &&
				       !memcmp(used + piece->start, unused, size),
			       "%llu was not free", piece->start);
			memset(used + piece->start, 1, size);
			piece->size = size;
		}
	}
	for (size_t i = 0; i < PIECES; i++)
		if (pieces[i].size)
			vn_extents_give(&extents, pieces[i].start, pieces[i].size);
	ck_assert_uint_eq(take(&extents, RANGE), 0);
	vn_extents_fini(&extents);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_smallest_gap_that_fits_is_used);
	tcase_add_test(tests, random_use_agrees_with_a_bitmap);
}
