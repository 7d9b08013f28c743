/* Reads the panel's key, and what a box may do with the clipboard. */
#include "policy/terminal.h"

#include "base/cleanup.h"
#include "base/text.h"

enum { CONTROL_BITS = 0x1f };

struct terminal_terms terminal_terms_of(const struct policy *policy)
{
	const struct setting *key = &policy->terminal_key;

	return (struct terminal_terms){ key->text ? (int)key->number : TERMINAL_DEFAULT_KEY,
					(enum clipboard_access)policy->clipboard.number };
}

const char *terminal_key_name(struct arena *arena, int key)
{
	return arena_printf(arena, "Ctrl-%c", '@' + key);
}

/* With Ctrl, H, I, J, M and [ are Backspace, Tab, Enter and Esc; and C, D and Z end or stop a job.
 */
int terminal_value_key(const struct value_context *context, struct setting *setting)
{
	static const char *const starts[] = { "ctrl-", "ctrl+", "control-", "control+", "c-", "^" };
	const char *text = text_lower(context->arena, setting->text);

	if (text_equal(text, "none"))
		return 0;
	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		const char *key = text_after(text, starts[i]);

		if (key && strlen(key) == 1 && strchr("abefgklnopqrstuvwxy\\]", *key)) {
			setting->number = *key & CONTROL_BITS;
			return 0;
		}
	}
	return fail(context->err,
		    "\"%s\" cannot open the panel; write null for no key, or Ctrl with ], \\ or a "
		    "letter other than C, D, H, I, J, M and Z, like \"Ctrl-G\"",
		    setting->text);
}

int terminal_value_clipboard(const struct value_context *context, struct setting *setting)
{
	static const char *const names[] = { [CLIPBOARD_AFTER_KEY] = "after-key",
					     [CLIPBOARD_NONE] = "none",
					     [CLIPBOARD_WRITE] = "write",
					     [CLIPBOARD_READ_WRITE] = "read-write" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		setting->number = (int64_t)i;
		if (text_equal(setting->text, names[i]))
			return 0;
	}
	return fail(
		context->err,
		"\"%s\" is no access to the clipboard; write \"none\", \"after-key\", \"write\" or "
		"\"read-write\"",
		setting->text);
}
