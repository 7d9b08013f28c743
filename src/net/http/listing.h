/* A git server's list of refs, in version 0 or 2 of its protocol. */
#pragma once

#include "base/table.h"
#include "net/buffer.h"

struct listing {
	struct table tips;	 /* the caller enters "" for each ref whose id it wants */
	const char *default_ref; /* NULL if HEAD is not listed as a branch */
	const char *head_id;	 /* NULL if HEAD is not listed with a commit */
	bool is_version_2;	 /* so the refs must be asked for */
	bool knows_unborn;	 /* the server can name a default branch that has no commit */
	bool is_sha256;
	bool is_whole; /* a flush packet came last */
};

/* Takes the whole lines out of `in`. False if one is not understood. */
bool listing_read(struct arena *arena, struct listing *listing, struct buffer *in);

/* The body of a request for HEAD and the wanted refs, in version 2. */
void listing_write_request(const struct listing *listing, struct buffer *out);
