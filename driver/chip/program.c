// SPDX-License-Identifier: MIT
#include "chip/program.h"

#include "chip/handle.h"

static_assert(offsetof(struct vn_program, object) == 0, "it is freed as its object");

static int copy_and_verify(struct vn_program *program, struct drm_vneuron_program_load *args)
{
	const struct vneuron_instruction __user *source = u64_to_user_ptr(args->instructions);
	struct vneuron_instruction *instructions = program->object.memory.data;
	u64 *slot_sizes = (u64 *)(instructions + args->instruction_count);

	if (copy_from_user(slot_sizes, u64_to_user_ptr(args->slot_sizes),
			   args->slot_count * sizeof(*slot_sizes)))
		return -EFAULT;

	program->slot_sizes = slot_sizes;
	program->slot_count = args->slot_count;
	program->step_count = args->instruction_count;
	for (u32 i = 0; i < program->step_count; i++) {
		/* One by one, as a copy of the longest program would keep the CPU too long. */
		if (copy_from_user(&instructions[i], source + i, sizeof(*source)))
			return -EFAULT;
		args->reject = vn_step_prepare(&program->steps[i], &instructions[i], slot_sizes,
					       program->slot_count);
		if (args->reject) {
			args->rejected_instruction = i;
			return -ENOEXEC;
		}
		program->flops += program->steps[i].flops;
		cond_resched();
	}
	return 0;
}

int vn_program_load(struct vn_client *client, struct drm_vneuron_program_load *args)
{
	struct vn_object_request request = {
		.kind = VN_PROGRAM,
		.core = args->core,
		.use = VNEURON_USE_CODE,
	};
	struct vn_object *object;
	int err;

	if (args->flags || args->pad || args->instruction_count > VNEURON_MAX_INSTRUCTIONS ||
	    args->slot_count > VNEURON_MAX_SLOTS)
		return -EINVAL;

	request.struct_size = sizeof(struct vn_program) +
			      args->instruction_count * sizeof(struct vn_step);
	request.size = args->instruction_count * sizeof(struct vneuron_instruction) +
		       args->slot_count * sizeof(u64);
	err = vn_object_create(client, &request, &object);
	if (err)
		return err;

	err = copy_and_verify(to_vn_program(object), args);
	if (err) {
		vn_object_put(object);
		return err;
	}
	to_vn_program(object)->epoch = vn_ledger_note_load(client->account.device, object->core);
	return vn_handle_create(client, object, &args->handle);
}
