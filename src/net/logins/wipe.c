/*
 * Takes tokens that have moved out of a home out of its other files too, such as backups and
 * transcripts. Runs in the keeper. Only the tokens' own bytes change, and no mount is entered.
 */
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "base/tree.h"
#include "net/logins/home_files.h"

/* A shorter token would turn up by chance. */
enum { MIN_WIPED_BYTES = 12, WIPE_PATIENCE_MS = 1000 };

struct wiping {
	struct json_object *tokens;
	int64_t give_up_ms;
};

int home_open_within(int dir_fd, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned int)(flags | O_CLOEXEC),
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS |
					   RESOLVE_NO_XDEV };

	return (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
}

/* Returns the offset past the last copy, or 0. */
static size_t blank(struct bytes text, const char *token)
{
	const size_t length = strlen(token);
	size_t end = 0;
	char *at;

	while (length >= MIN_WIPED_BYTES &&
	       (at = memmem(text.data + end, text.length - end, token, length))) {
		memset(at, ' ', length);
		end = (size_t)(at - text.data) + length;
	}
	return end;
}

static void wipe_file(const struct tree_entry *entry, int fd, struct json_object *tokens)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes text;

	if (io_read_all(&arena, fd, LOGIN_MAX_FILE_BYTES, &text) < 0)
		return;
	json_object_object_foreach(tokens, field, token) {
		const size_t end = blank(text, json_object_get_string(token));
		AUTO_CLOSE int out_fd = end ? home_open_within(entry->dir_fd, entry->name,
							       O_WRONLY | O_NONBLOCK) :
					      -1;
		struct stat status;

		(void)field;
		/* A box chooses what a token is, and a file's other name may be outside the home.
		 */
		if (out_fd >= 0 && fstat(out_fd, &status) == 0 && status.st_nlink == 1)
			(void)io_write_all(out_fd, text.data, end);
	}
}

static int visit(const struct tree_entry *entry, void *context)
{
	const struct wiping *job = context;
	const bool is_file = S_ISREG(entry->status.st_mode) &&
			     entry->status.st_size <= LOGIN_MAX_FILE_BYTES;

	if (clock_steady_ms() > job->give_up_ms)
		return TREE_FAIL;
	if (!is_file && !S_ISDIR(entry->status.st_mode))
		return TREE_SKIP;

	AUTO_CLOSE int fd = home_open_within(entry->dir_fd, entry->name, O_RDONLY | O_NONBLOCK);

	if (fd >= 0 && is_file)
		wipe_file(entry, fd, job->tokens);
	return fd < 0 ? TREE_SKIP : TREE_GO_ON;
}

void home_wipe(int home_fd, const char *folder, struct json_object *tokens)
{
	AUTO_CLOSE int fd = home_open_within(home_fd, folder, O_PATH | O_DIRECTORY);
	struct wiping job = { tokens, clock_steady_ms() + WIPE_PATIENCE_MS };

	if (fd >= 0)
		(void)tree_visit(fd, ".", visit, &job);
}
