// SPDX-License-Identifier: MIT
/*
 * Usage: each_core MODEL.vneff INPUT OUTPUT [GATE]
 *
 * After a default nrt_init(), runs the demo model on every core that it got, and writes
 * the answers one after another. It does so again for as long as the file GATE exists.
 */
#include <stdlib.h>
#include <unistd.h>

#include "client.h"
#include "common/file.h"

#define ANSWER_SIZE (10 * sizeof(float))
#define PAUSE_US 200000

static void infer(int core, const struct vn_blob *vneff, const struct vn_blob *image, void *answer)
{
	nrt_tensor_t *input, *output;
	nrt_tensor_set_t *inputs = set_of_one(core, "image", image->size, &input);
	nrt_tensor_set_t *outputs = set_of_one(core, "probabilities", ANSWER_SIZE, &output);
	nrt_model_t *model;

	must_succeed(nrt_load(vneff->data, vneff->size, core, 1, &model));
	must_succeed(nrt_tensor_write(input, image->data, 0, image->size));
	must_succeed(nrt_execute(model, inputs, outputs));
	must_succeed(nrt_tensor_read(output, answer, 0, ANSWER_SIZE));
	must_succeed(nrt_unload(model));
	nrt_tensor_free(&input);
	nrt_tensor_free(&output);
	nrt_destroy_tensor_set(&inputs);
	nrt_destroy_tensor_set(&outputs);
}

int main(int argc, char **argv)
{
	static char answers[512][ANSWER_SIZE];
	struct vn_blob vneff, image;
	struct vn_staged_file file;
	uint32_t cores;

	must_succeed(argc < 4 || vn_file_read(argv[1], &vneff) || vn_file_read(argv[2], &image));
	must_succeed(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", ""));
	must_succeed(nrt_get_visible_nc_count(&cores));
	do {
		for (uint32_t core = 0; core < cores; core++)
			infer((int)core, &vneff, &image, answers[core]);
		must_succeed(vn_file_stage(&file, argv[3],
					   &(struct vn_blob){ answers, cores * ANSWER_SIZE }, 1));
		must_succeed(vn_file_commit(&file));
	} while (argc > 4 && !access(argv[4], F_OK) && !usleep(PAUSE_US));
	nrt_close();
	return 0;
}
