// SPDX-License-Identifier: MIT
#include "daemon/inference.h"

#include <stdlib.h>

#include "common/atomic.h"
#include "daemon/binding.h"
#include "daemon/health.h"
#include "daemon/log.h"
#include "daemon/shm.h"
#include "daemon/tally.h"

/* How often a running inference looks whether its core has gone to another group. */
#define GRACE_NS NSEC_PER_SEC

static bool has_outputs(int code)
{
	return !code || code == NERR(INFER_COMPLETED_WITH_NUM_ERR);
}

static void free_slot(struct inference *inference, unsigned int index)
{
	vneuron_tensor_free(inference->tensors[index]);
	inference->tensors[index] = NULL;
	shm_put(inference->slots[index].shm);
	shm_put(inference->slots[index].aim);
	free(inference->slots[index].name);
	inference->slots[index] = (struct slot){};
}

static void free_slots(struct inference *inference)
{
	for (unsigned int i = 0; i < inference->count; i++)
		free_slot(inference, i);
	free(inference->tensors);
	free(inference->slots);
	inference->tensors = NULL;
	inference->slots = NULL;
	inference->input_count = inference->count = 0;
}

void inference_abandon(struct inference *inference)
{
	WRITE_ONCE(inference->abandoned, true);
	if (!inference->finished)
		return;
	free_slots(inference);
	free(inference->outcome.details);
	free(inference);
}

static int fetch_inputs(struct inference *inference)
{
	int code = 0;

	for (unsigned int i = 0; i < inference->input_count && !code; i++)
		if (inference->slots[i].shm)
			code = shm_read(inference->slots[i].shm,
					vneuron_tensor_data(inference->tensors[i]),
					vneuron_tensor_size(inference->tensors[i]));
	return code;
}

static int deliver_outputs(struct inference *inference)
{
	int code = 0;

	for (unsigned int i = inference->input_count; i < inference->count && !code; i++) {
		struct slot *slot = &inference->slots[i];

		if (!slot->shm || slot->delivered)
			continue;
		code = shm_write(slot->shm, vneuron_tensor_data(inference->tensors[i]),
				 vneuron_tensor_size(inference->tensors[i]));
		slot->delivered = !code;
	}
	return code;
}

static bool has_lost_its_core(const struct model *model)
{
	u32 holder = READ_ONCE(model->core->group_id);

	return holder && holder != model->group_id;
}

/*
 * Its client chose the timeout, so the core's next holder cannot be left to wait for that.
 * The reset harms no model of theirs, since their loads are queued behind this task.
 */
static int run(struct inference *inference)
{
	const struct model *model = inference->model;
	struct vneuron_job *job;
	int err = vneuron_submit_bucket(model->loaded, inference->bucket, inference->tensors,
					inference->tensors + inference->input_count, -1, &job);

	if (err)
		return err;
	while ((err = vneuron_wait(job, GRACE_NS, &inference->completion)) == -EAGAIN)
		if (has_lost_its_core(model))
			vneuron_reset_core(devices.machine, model->core->id);
	return err;
}

/* For those of the states that the request has named. */
static int transfer_state(const struct inference *inference, enum vneuron_direction direction)
{
	struct vneuron_model *model = inference->model->loaded;
	unsigned int count = vneuron_model_port_count(model, direction);
	bool writes = direction == VNEURON_STATE_INPUT;
	struct vneuron_tensor **tensors =
		inference->tensors + (writes ? inference->input_count : inference->count) - count;
	int err = 0;

	for (unsigned int i = 0; i < count && !err; i++) {
		if (tensors[i] && writes)
			err = vneuron_state_write(model, i, vneuron_tensor_data(tensors[i]),
						  vneuron_tensor_size(tensors[i]));
		else if (tensors[i])
			err = vneuron_state_read(model, i, vneuron_tensor_data(tensors[i]),
						 vneuron_tensor_size(tensors[i]));
	}
	return status_of(err);
}

static void work(struct task *task)
{
	struct inference *inference = container_of(task, struct inference, task);
	int code;

	if (READ_ONCE(inference->abandoned) || !READ_ONCE(inference->model->group))
		code = refuse(INFER_CANCELLED, "the model was unloaded before this inference ran");
	else
		code = fetch_inputs(inference);
	if (!code)
		code = transfer_state(inference, VNEURON_STATE_INPUT);
	if (!code)
		code = status_of(run(inference));
	if (has_outputs(code)) {
		int undelivered = transfer_state(inference, VNEURON_STATE_OUTPUT);

		if (!undelivered)
			undelivered = deliver_outputs(inference);
		if (undelivered)
			code = undelivered;
	}
	outcome_set(&inference->outcome, code);
}

static bool ends_model(u32 status)
{
	return status != VNEURON_STATUS_OK && status != VNEURON_STATUS_BAD_INDEX &&
	       status != VNEURON_STATUS_TIMEOUT;
}

static void done(struct task *task)
{
	struct inference *inference = container_of(task, struct inference, task);
	struct model *model = inference->model;
	int code = inference->outcome.code;

	tally_inference(code);
	if (has_outputs(code)) {
		tally_add_ns(&tally.latencies, vn_clock_ns(CLOCK_MONOTONIC) - inference->began_ns);
		tally_add_ns(&tally.device_latencies, inference->completion.device_ns);
	}
	if (ends_model(inference->completion.status) && model->state != MODEL_FAILED) {
		model->state = MODEL_FAILED;
		log_line(LOG_ERR, "model %u: %s", model->id, inference->outcome.details ?: "");
		health_recheck();
	}
	model->unfinished--;
	model_put(model);
	inference->model = NULL;
	for (unsigned int i = 0; i < inference->input_count; i++)
		free_slot(inference, i);

	inference->finished = true;
	if (inference->abandoned)
		inference_abandon(inference);
	else
		inference->on_finish(inference);
}

static int aim_output(struct inference *inference, uid_t uid, const Nrt__InferIo *io)
{
	for (unsigned int i = inference->input_count; i < inference->count; i++) {
		struct slot *slot = &inference->slots[i];
		struct shm *shm;
		int code;

		if (!slot->name || strcmp(slot->name, io->name) != 0)
			continue;
		if (slot->is_state && !IS_SHARED(io))
			return 0;
		if (!IS_SHARED(io))
			return refuse(INFER_BAD_INPUT,
				      "output '%s' is in shm_ofmap without a buf_shm", io->name);
		code = shm_get(uid, io->buf_shm->path, true,
			       vneuron_tensor_size(inference->tensors[i]), &shm);
		if (code)
			return code;
		shm_put(slot->aim);
		slot->aim = shm;
		return 0;
	}
	return no_such_tensor("output", io->name);
}

void inference_unaim(struct inference *inference)
{
	for (unsigned int i = inference->input_count; i < inference->count; i++) {
		shm_put(inference->slots[i].aim);
		inference->slots[i].aim = NULL;
	}
}

int inference_aim(struct inference *inference, uid_t uid, Nrt__InferIo *const *outputs,
		  size_t count)
{
	int code = 0;

	if (inference->finished && !has_outputs(inference->outcome.code))
		return 0;
	for (size_t i = 0; i < count && !code; i++)
		code = aim_output(inference, uid, outputs[i]);
	if (code)
		inference_unaim(inference);
	return code;
}

/* Not while the worker has the inference. */
static void adopt_aims(struct inference *inference)
{
	for (unsigned int i = inference->input_count; i < inference->count; i++) {
		struct slot *slot = &inference->slots[i];

		if (!slot->aim)
			continue;
		slot->delivered &= slot->aim == slot->shm;
		shm_put(slot->shm);
		slot->shm = slot->aim;
		slot->aim = NULL;
	}
}

/* What did not reach its object goes inline, unless a later request aims it again. */
static void detach_undelivered(struct inference *inference)
{
	for (unsigned int i = inference->input_count; i < inference->count; i++) {
		struct slot *slot = &inference->slots[i];

		if (slot->delivered)
			continue;
		shm_put(slot->shm);
		slot->shm = NULL;
	}
}

int inference_redirect(struct inference *inference)
{
	int code;

	if (!has_outputs(inference->outcome.code))
		return 0;
	adopt_aims(inference);
	code = deliver_outputs(inference);
	if (code)
		detach_undelivered(inference);
	return code;
}

static int check_model(const struct model *model)
{
	if (model->state == MODEL_FAILED)
		return model_refuse_failed(model);
	if (model->state != MODEL_READY)
		return refuse(FAIL, "model %u is not started; start it first", model->id);
	if (model->unfinished == model->queue_size)
		return refuse(
			QUEUE_FULL,
			"model %u has %u unfinished inferences; try again, or load it with a higher ninfer",
			model->id, model->unfinished);
	return 0;
}

/* Also on the core, where neuron-monitor finds it. */
static void count_refusal(const struct model *model, int code)
{
	if (code == NERR(QUEUE_FULL)) {
		tally.dropped++;
		vneuron_report(devices.machine, model->core->id, VNEURON_EVENT_QUEUE_FULL);
	} else if (code == NERR(INFER_BAD_INPUT)) {
		tally_inference(code);
		vneuron_report(devices.machine, model->core->id, VNEURON_EVENT_BAD_INPUT);
	}
}

struct inference *inference_start(const struct peer *peer, const Nrt__InferRequest *request,
				  void (*on_finish)(struct inference *inference))
{
	struct inference *inference = malloc(sizeof(*inference));
	int code;

	if (!inference)
		return NULL;
	*inference = (struct inference){
		.task = { .work = work, .done = done },
		.on_finish = on_finish,
		.began_ns = vn_clock_ns(CLOCK_MONOTONIC),
	};
	code = model_find(peer->uid, id_of(request->h_nn), &inference->model);
	if (!code)
		code = check_model(inference->model);
	if (!code)
		code = bind_request(inference, peer->uid, request);
	if (!code)
		code = inference_aim(inference, peer->uid, request->shm_ofmap,
				     request->n_shm_ofmap);
	if (code) {
		outcome_set(&inference->outcome, code);
		count_refusal(inference->model, code);
		free_slots(inference);
		inference->model = NULL;
		inference->finished = true;
		return inference;
	}
	adopt_aims(inference);
	inference->model->refs++;
	inference->model->unfinished++;
	worker_add(&inference->model->core->worker, &inference->task);
	return inference;
}

void inference_send(const struct inference *inference, struct call *call)
{
	static Nrt__InferIo outputs[VNEURON_MAX_SLOTS], *pointers[VNEURON_MAX_SLOTS];
	Nrt__InferResponse response = NRT__INFER_RESPONSE__INIT;
	int code = outcome_get(&inference->outcome);

	for (unsigned int i = inference->input_count; i < inference->count && has_outputs(code);
	     i++) {
		Nrt__InferIo *io = &outputs[response.n_ofmap];

		if (!inference->tensors[i] || inference->slots[i].delivered)
			continue;
		nrt__infer_io__init(io);
		io->name = inference->slots[i].name;
		io->data_case = NRT__INFER_IO__DATA_BUF;
		io->buf = (ProtobufCBinaryData){ vneuron_tensor_size(inference->tensors[i]),
						 vneuron_tensor_data(inference->tensors[i]) };
		pointers[response.n_ofmap++] = io;
	}
	response.ofmap = pointers;
	send_with_status(call, &response, code);
}
