/* The commands at the start of a git push, and git's own way to refuse them. */
#pragma once

#include <zlib.h>

#include "base/io.h"
#include "base/library.h"
#include "net/buffer.h"
#include "net/parse.h"

#define PUSH_MAX_BYTES (1 << 20) /* of the commands; the pack behind them may have any size */

#define PKT_LENGTH_BYTES 4

/* The length of the pkt-line at `text`, prefix included. 0 is a flush packet; -1 is malformed. */
long pkt_line_length(const char *text);

#define INFLATE_FUNCTIONS(F) \
	F(inflateInit2_)     \
	F(inflate)           \
	F(inflateReset)      \
	F(inflateEnd)

struct inflater {
	INFLATE_FUNCTIONS(LIBRARY_POINTER)
};

struct push_update {
	const char *ref, *old_id, *new_id;
	bool deletes;
	const char *refusal;
};

struct push {
	ARRAY_BODY(struct push_update);
	bool wants_report, wants_side_band;
	const char *fault; /* with PARSE_BAD: words that follow "it has" */
};

/* How far a push has been read, so that no byte is read twice. zlib forbids moving this struct. */
struct push_reader {
	const struct inflater *inflater; /* NULL unless the body is gzip */
	z_stream stream;
	struct buffer inflated;
	size_t searched_bytes; /* whole lines, none of which ends the commands */
};

/* To be called with more of the same body, for as long as the result is PARSE_INCOMPLETE. */
enum parse_result push_parse(struct arena *arena, struct push_reader *reader,
			     struct bytes body_so_far, struct push *out);

void push_reader_free(struct push_reader *reader);

/* Fails every update, each with its own refusal if it has one. */
void push_write_report(const struct push *push, struct buffer *out);
