// SPDX-License-Identifier: MIT
/*
 * A chain of cheap instructions over large tensors waits for memory, once for each. So it is cut
 * along its outermost axis, and all of it is done for one strip before the next. What passes
 * only from link to link then stays in the cache, and needs only a strip's room.
 *
 * That is right if each link touches the same share of every storage that the chain writes.
 * A window also reads some rows below its share, so the links before it keep that far ahead; and
 * some above, which are carried over from one strip to the next.
 */
#include "compiler/lowering/lowering.h"
#include "compiler/lowering/rows.h"

/* A few of them fit a core's cache, and one still has a tile for each of several threads. */
#define STRIP_ELEMENTS (1 << 16)
#define MIN_STRIPS 4
#define MAX_STRIPS 256
#define MAX_LINKS 32
/* Small instructions that a chain may let pass, as there are on a vector for each channel. */
#define MAX_PASSED 64

struct link {
	struct instruction *code;
	struct rows rows;
	u32 lead; /* in units, as are the next two */
	u32 behind;
};

struct chain {
	struct link links[MAX_LINKS];
	u32 count;
	u32 units;  /* into which the rows of every link divide */
	u32 stride; /* of the strips */
	u64 volume; /* of its largest link */
};

enum tie { APART, IN_STEP, CROSSED };

/* The closest, over the storages that one of the two writes and the other touches. */
static enum tie tie_between(const struct link *earlier, const struct link *later)
{
	enum tie tie = APART;

	for (int i = 0; i < OPERAND_COUNT; i++) {
		for (int j = 0; j < OPERAND_COUNT; j++) {
			if ((i && j) || earlier->code->storage[i] != later->code->storage[j])
				continue;
			if (!goes_in_step(earlier->code, &earlier->rows, i) ||
			    !goes_in_step(later->code, &later->rows, j) ||
			    (i == 1 && earlier->rows.window.size))
				return CROSSED;
			tie = IN_STEP;
		}
	}
	return tie;
}

static enum tie tie_to(const struct chain *chain, const struct link *link)
{
	enum tie tie = APART;

	for (u32 i = 0; i < chain->count; i++)
		tie = max(tie, tie_between(&chain->links[i], link));
	return tie;
}

static u32 greatest_divisor(u32 a, u32 b)
{
	while (b) {
		u32 rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static u32 strips_in(u64 volume)
{
	return min_t(u64, volume / STRIP_ELEMENTS, MAX_STRIPS);
}

static bool add_link(struct chain *chain, const struct link *link)
{
	u32 units = greatest_divisor(chain->units, link->rows.count);
	u64 volume = max(chain->volume, link->rows.volume);

	if (!link->rows.count || !goes_in_step(link->code, &link->rows, 0) ||
	    chain->count == MAX_LINKS || min(units, strips_in(volume)) < MIN_STRIPS)
		return false;
	chain->links[chain->count++] = *link;
	chain->units = units;
	chain->volume = volume;
	return true;
}

static bool belongs_to(const struct chain *chain, const struct link *link, enum tie tie)
{
	if (!chain->count)
		return true;
	/* Where a network narrows, its tensors fit the cache whole. */
	if (link->rows.has_weights)
		return tie == IN_STEP && strips_in(link->rows.source_volume) >= MIN_STRIPS;
	/* A later link may well use both of two that are alike. */
	return tie == IN_STEP || (tie == APART && link->rows.volume == chain->volume);
}

/* Takes the chain that starts at *@place out of the code. Returns where it then belongs. */
static struct instruction **take_chain(struct chain *chain, struct instruction **place)
{
	u32 passed = 0;

	while (*place && !(*place)->mark) {
		struct link link = { *place, rows_of(*place) };
		enum tie tie = tie_to(chain, &link);

		if (chain->count && tie == APART && link.rows.volume < STRIP_ELEMENTS &&
		    passed++ < MAX_PASSED)
			place = &link.code->next;
		else if (belongs_to(chain, &link, tie) && add_link(chain, &link))
			*place = link.code->next;
		else
			break;
	}
	return place;
}

static void plan_strips(struct chain *chain)
{
	u32 lead = 0;

	chain->stride = DIV_ROUND_UP(chain->units, strips_in(chain->volume));
	for (u32 i = chain->count; i--;) {
		struct link *link = &chain->links[i];
		s64 source_rows = link->rows.count / chain->units * (link->rows.window.stride ?: 1);

		link->lead = lead;
		if (!i)
			break;
		link->behind = DIV_ROUND_UP(rows_behind(&link->rows), source_rows);
		lead += DIV_ROUND_UP(rows_ahead(&link->rows), source_rows);
	}
	/* What is carried over must not overlap the place that it goes to. */
	for (u32 i = 0; i < chain->count; i++)
		chain->stride = max(chain->stride, lead + 2 * chain->links[i].behind);
}

/* The first unit that @link computes in @strip. */
static s64 edge_of(const struct chain *chain, const struct link *link, s64 strip)
{
	return strip ? min_t(s64, strip * chain->stride + link->lead, chain->units) : 0;
}

/* The units of a storage that a strip touches. */
struct extent {
	s64 first;
	s64 end;
	u32 uses;
};

static struct extent extent_of(const struct chain *chain, const struct storage *storage, s64 strip)
{
	struct extent extent = { chain->units };

	for (const struct link *link = chain->links; link < chain->links + chain->count; link++) {
		for (int i = 0; i < OPERAND_COUNT; i++) {
			if (link->code->storage[i] != storage)
				continue;
			extent.first =
				clamp_t(s64,
					edge_of(chain, link, strip) - (i == 1 ? link->behind : 0),
					0, extent.first);
			extent.end = max(extent.end, edge_of(chain, link, strip + 1));
			extent.uses++;
		}
	}
	return extent;
}

/* A storage that nothing outside the chain knows, and the one with a strip's room that stands for it. */
struct temporary {
	struct storage *whole;
	struct storage *part;
	s64 unit_size;
};

static u32 find_temporaries(struct graph *graph, const struct chain *chain, struct temporary *found)
{
	u32 count = 0;

	for (const struct link *link = chain->links; link < chain->links + chain->count; link++) {
		struct storage *whole = link->code->storage[0];
		struct extent first = extent_of(chain, whole, 0),
			      second = extent_of(chain, whole, 1);
		s64 unit_size = (s64)whole->size / chain->units;

		if (whole->kind != STORAGE_SCRATCH || whole->uses < 2 ||
		    whole->uses != first.uses || link->code->region)
			continue;
		/* So that a second link which writes it does not find it again. */
		whole->uses = 0;
		found[count] = (struct temporary){ whole, graph_alloc(graph, 1, sizeof(*whole)),
						   unit_size };
		if (found[count].part)
			*found[count++].part = (struct storage){
				STORAGE_SCRATCH,
				unit_size * max(first.end, second.end - second.first)
			};
	}
	return count;
}

static struct instruction **insert(struct graph *graph, struct instruction **place,
				   const struct instruction *code)
{
	struct instruction *kept = graph_alloc(graph, 1, sizeof(*kept));

	if (!kept)
		return place;
	*kept = *code;
	kept->next = *place;
	*place = kept;
	return &kept->next;
}

/* Moves the rows that the strip before has made, and that this one needs, to the start. */
static struct instruction **carry_over(struct graph *graph, const struct chain *chain,
				       const struct temporary *temporary, s64 strip,
				       struct instruction **place)
{
	struct extent before = extent_of(chain, temporary->whole, strip - 1);
	s64 first = extent_of(chain, temporary->whole, strip).first;
	u32 dtype = temporary->unit_size % sizeof(u32) ? VNEURON_DTYPE_UINT8 : VNEURON_DTYPE_INT32;
	struct instruction copy = {
		.insn = { VNEURON_OP_COPY, 2,
			  .dim = { before.end - first,
				   temporary->unit_size / vneuron_dtype_size(dtype) } },
		.storage = { temporary->part, temporary->part },
		.label = chain->links->code->label,
	};

	copy.insn.dst = (struct vneuron_operand){ .dtype = dtype,
						  .stride = { (s32)copy.insn.dim[1], 1 } };
	copy.insn.src[0] = copy.insn.dst;
	copy.insn.src[0].offset = (first - before.first) * temporary->unit_size;
	return before.end > first ? insert(graph, place, &copy) : place;
}

static struct instruction **put_strip(struct graph *graph, const struct chain *chain,
				      const struct temporary *temporaries, u32 count, s64 strip,
				      struct instruction **place)
{
	for (u32 t = 0; strip && t < count; t++)
		place = carry_over(graph, chain, &temporaries[t], strip, place);
	for (const struct link *link = chain->links; link < chain->links + chain->count; link++) {
		s64 first = edge_of(chain, link, strip), end = edge_of(chain, link, strip + 1);
		s64 rows = link->rows.count / chain->units;
		struct instruction code = *link->code;

		if (first == end)
			continue;
		keep_rows(&code, &link->rows, first * rows, end * rows);
		for (const struct temporary *each = temporaries; each < temporaries + count;
		     each++) {
			for (int i = 0; i < OPERAND_COUNT; i++) {
				if (code.storage[i] != each->whole)
					continue;
				code.storage[i] = each->part;
				operand_at(&code.insn, i)->offset -=
					extent_of(chain, each->whole, strip).first *
					each->unit_size;
			}
		}
		place = insert(graph, place, &code);
	}
	return place;
}

/* Returns the place after it. */
static struct instruction **put_back(struct graph *graph, struct chain *chain,
				     struct instruction **place)
{
	struct temporary temporaries[MAX_LINKS];
	u32 strips, added, count;

	plan_strips(chain);
	strips = DIV_ROUND_UP(chain->units, chain->stride);
	/* At most, with a carry for each link. */
	added = 2 * (strips - 1) * chain->count;
	if (chain->count == 1 || graph->instruction_count + added > VNEURON_MAX_INSTRUCTIONS) {
		for (u32 link = 0; link < chain->count; link++) {
			chain->links[link].code->next = *place;
			*place = chain->links[link].code;
			place = &(*place)->next;
		}
		return place;
	}
	graph->instruction_count += added;
	count = find_temporaries(graph, chain, temporaries);
	for (u32 strip = 0; strip < strips; strip++)
		place = put_strip(graph, chain, temporaries, count, strip, place);
	return place;
}

void cut_into_strips(struct graph *graph)
{
	struct instruction **place = &graph->code;
	u32 position = 0;

	for (const struct instruction *code = graph->code; code; code = code->next)
		for (int i = 0; i < OPERAND_COUNT; i++)
			if (code->storage[i] && code->storage[i]->kind == STORAGE_SCRATCH)
				code->storage[i]->uses++;
	while (*place && !graph->err) {
		struct chain chain = {};

		place = take_chain(&chain, place);
		place = chain.count ? put_back(graph, &chain, place) : &(*place)->next;
	}
	for (struct instruction *code = graph->code; code; code = code->next)
		code->position = position++;
}
