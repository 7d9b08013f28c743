/* One text, read as a tool's settings in each syntax, as lock files, and as a program. */
#include "fuzz.h"

#include "cli/lock_files.h"
#include "plan/executable.h"
#include "plan/safe_settings.h"

static void read_settings(struct arena *arena, const char *text, enum settings_syntax syntax)
{
	struct safe_settings safe = safe_settings_read(arena, text, syntax, "*");

	REQUIRE(!strpbrk(safe.text, "#;?${"));
	ARRAY_EACH(setting, &safe.kept)
		for (const char *at = setting->value; (at = strstr(at, "://")); at++)
			REQUIRE(at[3 + strcspn(at + 3, "/@ \t\r\n")] != '@');
	REQUIRE(!*safe_settings_read(arena, text, syntax, "").text);
}

static void read_lock_file(struct arena *arena, const char *name, const char *text)
{
	struct downloads found = { 0 };
	char host[HOST_SIZE];

	(void)lock_files_read(arena, name, text, &found);
	REQUIRE(found.count <= LOCK_FILES_MAX_HOSTS);
	ARRAY_EACH(download, &found)
		REQUIRE(host_canonical(download->url.host, host) &&
			text_equal(host, download->url.host) && !download->url.user_info);
}

void fuzz(struct arena *arena, struct bytes input)
{
	AUTO_CLOSE int fd = fuzz_memory_file(input);

	for (enum settings_syntax syntax = SYNTAX_WORDS; syntax <= SYNTAX_TOML; syntax++)
		read_settings(arena, input.data, syntax);
	read_lock_file(arena, "uv.lock", input.data);
	read_lock_file(arena, "requirements.txt", input.data);
	REQUIRE(executable_read(arena, fd).kind != EXECUTABLE_ENTRY_POINT ||
		text_after(input.data, "#!"));
}
