/* SPDX-License-Identifier: MIT */
/*
 * A model whose sizes depend on its data is cut into parts, each a .vneff of its own. All but the
 * last end in questions for the host. docs/parts.md has the protocol, of which these are the names.
 */
#ifndef VN_QUESTIONS_H
#define VN_QUESTIONS_H

#include "common/util.h"

/* It starts the name of each port that is not the model's own. A kind and a colon follow. */
#define VN_PART_PORT "vneuron:"
/* An int64 input, of which each value gives other random numbers. */
#define VN_DRAW_PORT VN_PART_PORT "draw"
#define VN_MAX_PARTS 256
#define VN_MAX_FINDINGS 32768

/**
 * enum vn_question - what becomes of a part's output
 * @VN_KEPT: later parts may read it
 * @VN_SIZE: its bytes are a finding. The rest have answers, whose lengths are findings.
 * @VN_NONZERO: of bool [N], the positions of those that are true
 * @VN_UNIQUE: of int64 [N, W], each row's class, and then each class's first row
 * @VN_SORTED_UNIQUE: likewise, with the classes in order of value and not of appearance
 * @VN_SUPPRESS: of float32 [B, VN_SCORES + C, N], the batch, class and box of each that is kept
 * @VN_NO_QUESTION: a port of the model's own
 */
enum vn_question {
	VN_KEPT,
	VN_SIZE,
	VN_NONZERO,
	VN_UNIQUE,
	VN_SORTED_UNIQUE,
	VN_SUPPRESS,
	VN_NO_QUESTION
};

/* The rows of VN_SUPPRESS, which have a column for each box. A score of NaN leaves a box out. */
enum { VN_LOW_Y, VN_LOW_X, VN_HIGH_Y, VN_HIGH_X, VN_MOST_OVERLAP, VN_MOST_BOXES, VN_SCORES };

/* An answer has at most so many numbers for each element of its question. */
#define VN_ANSWER_ROOM 3

const char *vn_question_name(enum vn_question kind);
enum vn_question vn_question_of(const char *port);
bool vn_is_part_port(const char *port);
/* For the kinds that have an answer. Returns its length, or -ENOMEM. */
s64 vn_answer(enum vn_question kind, const u32 *dim, const void *data, s64 *answer);

#endif
