/* An empty file for each hidden path, named by its hash. A collision only hides more. */
#include "store/hidden.h"

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static const char *mark_of(struct arena *arena, const char *path)
{
	return arena_printf(arena, "hidden/%016" PRIx64, text_hash(path));
}

bool hidden_before(const char *store_path, const char *path)
{
	AUTO_ARENA struct arena arena = { 0 };

	return access(arena_printf(&arena, "%s/%s", store_path, mark_of(&arena, path)), F_OK) ==
		       0 ||
	       errno != ENOENT;
}

int hidden_remember(const struct store *store, const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *mark = mark_of(&arena, path);

	if (faccessat(store->fd, mark, F_OK, 0) == 0)
		return 0;
	if ((mkdirat(store->fd, "hidden", 0700) < 0 && errno != EEXIST) ||
	    (mknodat(store->fd, mark, S_IFREG | 0600, 0) < 0 && errno != EEXIST))
		return fail_errno(err, "record in %s that %s is hidden", store->path, path);
	return 1;
}
