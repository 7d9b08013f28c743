/* Cuts what a box prints into text and whole escape sequences, wherever its reads were split. */
#pragma once

#include <stdint.h>

#include "terminal/sink.h"

/* A sequence that is longer, or that pauses for longer in all, is dropped. What follows is text. */
enum {
	ESCAPE_MAX_CSI_BYTES = 256,
	ESCAPE_MAX_STRING_BYTES = 8 << 10,
	ESCAPE_MAX_BULK_BYTES = 8 << 20, /* an image, or the clipboard */
	ESCAPE_MAX_PAUSE_MS = 1000,
	ESCAPE_MAX_PARAMETERS = 32,
};

enum token_kind {
	TOKEN_TEXT,   /* whole characters, and the controls from BEL to CR; or SO or SI alone */
	TOKEN_ESCAPE, /* ESC, perhaps an intermediate byte, and a final one */
	TOKEN_CSI,
	TOKEN_STRING, /* OSC, DCS, APC and the like */
};

struct token {
	enum token_kind kind;
	const char *data; /* all of it, except a string's `end` */
	size_t length;
	/* Terminated. Of a CSI, all but its numbers: "?h". Otherwise, all that follows the ESC. */
	const char *name;
	const char *end;
	uint16_t parameters[ESCAPE_MAX_PARAMETERS]; /* 0 where left out */
	size_t count;
	uint32_t after_colon; /* a bit for each parameter */
};

struct escape_reader {
	void (*take)(void *context, const struct token *token);
	void *context;
	bool is_8bit;	   /* the terminal does not use UTF-8 */
	bool is_piped;	   /* to a program that may look for NULs and the like */
	int64_t paused_ms; /* within this sequence; its user adds to it */
	enum { IN_TEXT, IN_CHARACTER, IN_ESCAPE, IN_CSI, IN_STRING, IN_STRING_END } state;
	struct sink held;
};

void escape_read(struct escape_reader *reader, const char *data, size_t length);

/* Ends whatever is unfinished. */
void escape_give_up(struct escape_reader *reader);

static inline bool token_is(const struct token *token, enum token_kind kind, const char *name)
{
	return token->kind == kind && strcmp(token->name, name) == 0;
}
