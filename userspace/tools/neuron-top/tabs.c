// SPDX-License-Identifier: MIT
/* A tab for all processes, and then one for each tag. */
#include <string.h>

#include "tools/neuron-top/top.h"

#define KEYS "q:quit f:flops m:memory x:fold"

bool is_shown(const struct top *top, const struct process *process)
{
	return process->holds_cores &&
	       (!*top->tab.tag || !strcmp(top->tab.tag, process->label.tag));
}

static bool opens_tab(const struct snapshot *snapshot, const struct process *process)
{
	for (const struct process *other = snapshot->processes; other != process;
	     other = other->next)
		if (other->holds_cores && !strcmp(other->label.tag, process->label.tag))
			return false;
	return process->holds_cores && *process->label.tag;
}

/* NULL past the last. */
static const char *tag_of(const struct top *top, int tab)
{
	if (!tab)
		return "";
	for_each_process(process, top->interval.now)
		if (opens_tab(top->interval.now, process) && !--tab)
			return process->label.tag;
	return NULL;
}

int tab_count(const struct top *top)
{
	int count = 1;

	for_each_process(process, top->interval.now)
		count += opens_tab(top->interval.now, process);
	return count;
}

int current_tab(const struct top *top)
{
	int tab = tab_count(top) - 1;

	while (tab && strcmp(tag_of(top, tab) ?: "", top->tab.tag) != 0)
		tab--;
	return tab;
}

void select_tab(struct top *top, int tab)
{
	const char *tag = tag_of(top, tab);

	if (tag)
		snprintf(top->tab.tag, sizeof(top->tab.tag), "%s", tag);
}

void draw_tabs(const struct top *top, int row)
{
	int current = current_tab(top), count = tab_count(top);

	move(row, 0);
	put(A_DIM, KEYS "  ");
	/* From just before the current one, so that it is in sight however many there are. */
	for (int tab = max(current - 1, 0); tab < count; tab++)
		put(tab == current ? A_REVERSE : A_NORMAL, " %d:%s ", tab + 1,
		    tab ? tag_of(top, tab) : "all");
}
