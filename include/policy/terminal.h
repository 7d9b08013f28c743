/* The keys under "terminal". */
#pragma once

#include "policy/keys.h"

enum clipboard_access {
	CLIPBOARD_AFTER_KEY,
	CLIPBOARD_NONE,
	CLIPBOARD_WRITE,
	CLIPBOARD_READ_WRITE
};

struct terminal_terms {
	int key; /* the control byte that opens the panel, or 0 */
	enum clipboard_access clipboard;
};

#define TERMINAL_DEFAULT_KEY 0x1d

struct terminal_terms terminal_terms_of(const struct policy *policy);

/* Like "Ctrl-]". */
const char *terminal_key_name(struct arena *arena, int key);

int terminal_value_key(const struct value_context *context, struct setting *setting);
int terminal_value_clipboard(const struct value_context *context, struct setting *setting);
