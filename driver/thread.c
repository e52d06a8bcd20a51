// SPDX-License-Identifier: MIT
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "chip/host.h"

static int thread_main(void *data)
{
	struct vn_thread *thread = data;

	thread->function(thread->data);
	return 0;
}

int vn_thread_start(struct vn_thread *thread, void (*function)(void *), void *data, u32 index)
{
	struct task_struct *task;

	thread->function = function;
	thread->data = data;
	task = kthread_create(thread_main, thread, "vneuron/%u", index);
	if (IS_ERR(task))
		return PTR_ERR(task);

	/* The thread returns by itself, and kthread_stop() must still find it. */
	thread->task = get_task_struct(task);
	wake_up_process(task);
	return 0;
}

void vn_thread_join(struct vn_thread *thread)
{
	kthread_stop(thread->task);
	put_task_struct(thread->task);
}
