// SPDX-License-Identifier: MIT
/* Draws the devices on a grid, with the links between those that lie side by side. */
#include <stdlib.h>
#include <string.h>

#include "tools/neuron-ls/ls.h"

#define COLUMNS 4
#define BOX "[ %2u ]"
#define BOX_WIDTH 6
#define ACROSS "<-->"
#define PITCH (BOX_WIDTH + sizeof(ACROSS) - 1)

struct place {
	int row;
	int column;
};

/* A torus lies in rows. A chain or a ring winds to and fro, so that neighbours stay together. */
static struct place place_of(const struct snapshot *snapshot, u32 index)
{
	struct place place = { (int)index / COLUMNS, (int)index % COLUMNS };

	if (snapshot->devices[0].info.link_count <= 2 && place.row % 2)
		place.column = COLUMNS - 1 - place.column;
	return place;
}

static bool links_to(const struct snapshot *snapshot, const struct device *device, int row,
		     int column)
{
	for (u32 i = 0; i < device->info.link_count; i++) {
		struct place other = place_of(snapshot, device->info.links[i]);

		if (other.row == row && other.column == column)
			return true;
	}
	return false;
}

static void print_trimmed(const char *line, size_t length)
{
	while (length && line[length - 1] == ' ')
		length--;
	if (length)
		printf("%.*s\n", (int)length, line);
}

static void print_row(const struct snapshot *snapshot, int row)
{
	char boxes[COLUMNS * PITCH], below[COLUMNS * PITCH], box[16];

	memset(boxes, ' ', sizeof(boxes));
	memset(below, ' ', sizeof(below));
	for_each_device(device, snapshot) {
		struct place place = place_of(snapshot, device->info.index);

		if (place.row != row)
			continue;
		snprintf(box, sizeof(box), BOX "%s", device->info.index,
			 links_to(snapshot, device, row, place.column + 1) ? ACROSS : "    ");
		memcpy(boxes + place.column * PITCH, box, PITCH);
		if (links_to(snapshot, device, row + 1, place.column))
			below[place.column * PITCH + BOX_WIDTH / 2] = '|';
	}
	print_trimmed(boxes, sizeof(boxes));
	print_trimmed(below, sizeof(below));
}

static void print_undrawn(const struct snapshot *snapshot)
{
	bool any = false;

	for_each_device(device, snapshot) {
		struct place here = place_of(snapshot, device->info.index);

		for (u32 i = 0; i < device->info.link_count; i++) {
			u32 other = device->info.links[i];
			struct place there = place_of(snapshot, other);

			if (other < device->info.index ||
			    abs(here.row - there.row) + abs(here.column - there.column) == 1)
				continue;
			printf("%s%u-%u",
			       any ? ", " : "\nAlso linked, round the edges: ", device->info.index,
			       other);
			any = true;
		}
	}
	if (any)
		putchar('\n');
}

void ls_print_topology(const struct snapshot *snapshot)
{
	int rows = DIV_ROUND_UP((int)snapshot->devices[0].info.device_count, COLUMNS);

	puts("\nNeuron Device Topology");
	for (int row = 0; row < rows; row++)
		print_row(snapshot, row);
	print_undrawn(snapshot);
}
