/*
 * The safe list for the user's global git config. Any tool may keep its token there, under any
 * name, so a setting passes only in a known section, or with a value too short to be a secret.
 */
#include "files/git/portable.h"

#include <unistd.h>

#include "base/text.h"
#include "files/git/edit.h"

enum { TOKEN_MIN_LENGTH = 20, UUID_LENGTH = 36 };

/* The first row that matches decides. */
static const struct {
	const char *sections;
	const char *names; /* with any subsection or none; NULL for every name */
	bool passes;
} rows[] = {
	/* The box has an identity, a signing key and a way to each host of its own. */
	{ "user author committer gpg credential ssh sendemail imap", NULL, false },
	{ "commit tag push", "gpgsign forcesignannotated", false },
	{ "merge log", "verifysignatures showsignature", false },
	{ "core remote", "askpass sshcommand gitproxy proxy serveroption", false },
	{ "http", "postbuffer version maxrequests lowspeedlimit lowspeedtime", true },
	{ "http lfs", "proxy sslverify", false },
	{ "http", NULL, false },
	/* These start daemons, or name the user's other repositories. */
	{ "core", "fsmonitor", false },
	{ "maintenance scalar fsmonitor trace2 include includeif", NULL, false },
	{ "add advice alias am apply attr blame branch checkout clean clone color column commit "
	  "core diff difftool feature fetch filter format fsck gc grep help hook i18n index init "
	  "interactive lfs log mailmap merge mergetool notes pack pager pretty protocol pull push "
	  "rebase remote repack rerere revert safe sequence stash status submodule tag trailer "
	  "transfer url versionsort worktree",
	  NULL, true },
	/* The settings of hooks and of the tools that git runs. */
	{ "hooks secrets delta diff-so-fancy gitflow absorb", NULL, true },
};

static bool has_run(const char *text, const char *characters, size_t least)
{
	for (size_t length; *text; text += length + !length) {
		length = strspn(text, characters);
		if (length >= least && strcspn(text, TEXT_DIGITS) < length)
			return true;
	}
	return false;
}

/* Nearly every token is a long run of letters and digits mixed, or a UUID. So are some paths. */
static bool has_token(struct arena *arena, const char *text)
{
	TEXT_EACH(word, arena, text ? text : "", " \t\n'\"!")
		if ((has_run(*word, TEXT_LETTERS TEXT_DIGITS, TOKEN_MIN_LENGTH) ||
		     has_run(*word, TEXT_DIGITS "abcdefABCDEF-", UUID_LENGTH)) &&
		    !text_after(*word, "~/") && !(**word == '/' && access(*word, F_OK) == 0))
			return true;
	return false;
}

/* What git-secrets looks for reads like a credential. One that is literal may be a real one. */
static bool is_scanner_pattern(const struct git_setting *setting)
{
	if (!text_equal(setting->section, "secrets") || !text_equal(setting->name, "patterns"))
		return false;
	for (const char *at = setting->value; at && (at = strpbrk(at, ".]")); at++)
		if (at[1] && strchr("*+{", at[1]))
			return true;
	return false;
}

/* Does a command set a variable, or pass an option, that is named like a credential? */
static bool passes_credential(const char *value)
{
	static const char *const signs[] = {
		"key=",	       "secret=", "pass=", "pwd=",	"--token",  "--pass",
		"--user ",     "-token:", "-key:", "--api-key", "curl -u ", "ghp_",
		"github_pat_", "glpat-",  "xoxb-", "sk-ant-",	"sk-proj-"
	};

	for (size_t i = 0; value && i < COUNT_OF(signs); i++)
		if (strcasestr(value, signs[i]))
			return true;
	return false;
}

static bool may_hold_credential(const struct git_setting *setting)
{
	AUTO_ARENA struct arena arena = { 0 };

	return ((git_setting_is_secret(setting) || passes_credential(setting->value)) &&
		!is_scanner_pattern(setting)) ||
	       has_token(&arena, setting->value) || has_token(&arena, setting->subsection) ||
	       git_without_user_info(&arena, setting->value) != setting->value ||
	       git_without_user_info(&arena, setting->subsection) != setting->subsection;
}

/* A box has no ssh keys, so a URL that the user's git sends over ssh has to stay as it is. */
static bool rewrites_to_ssh(const struct git_setting *setting)
{
	const char *base = setting->subsection;

	return text_equal(setting->section, "url") && base &&
	       (strstr(base, "ssh://") || (strchr(base, ':') && !strstr(base, "://"))) &&
	       setting->value && text_after(setting->value, "http");
}

bool git_setting_is_portable(const struct git_setting *setting)
{
	if (may_hold_credential(setting) || rewrites_to_ssh(setting))
		return false;
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (text_in_words(setting->section, rows[i].sections) &&
		    (!rows[i].names || text_in_words(setting->name, rows[i].names)))
			return rows[i].passes;
	return !setting->subsection &&
	       (!setting->value || text_in_words(setting->value, "true false yes no on off 0 1"));
}

const char *git_config_text(struct arena *arena, const struct git_config *config)
{
	struct git_writer writer;

	git_writer_start(&writer);
	ARRAY_EACH(setting, &config->settings) {
		git_write_header(&writer, setting->section, setting->subsection);
		git_write_setting(&writer, setting->name, setting->value);
	}
	return git_writer_finish(arena, &writer).data;
}
