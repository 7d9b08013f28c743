/* Follows a path on the host as the kernel would, and remembers each link on the way. */
#include "base/resolve.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"

enum { MAX_LINKS = 40 }; /* the kernel's own limit */

/* `found->real` is a link: steps back out of it, and puts its text in front of `rest`. */
static int follow(struct arena *arena, struct resolution *found, const char **rest)
{
	char text[PATH_MAX];
	ssize_t length = die_on_resource_error((int)readlink(found->real, text, sizeof(text) - 1));

	if (length <= 0)
		return length < 0 ? errno : ENOENT;
	if (found->links.count == MAX_LINKS)
		return ELOOP;

	struct symlink link = { found->real, arena_copy(arena, text, (size_t)length) };

	*ARRAY_ADD(arena, &found->links) = link;
	*rest = arena_printf(arena, "%s/%s", link.text, *rest);
	found->real = text[0] == '/' ? "/" : path_parent(arena, link.location);
	found->mode = S_IFDIR;
	return 0;
}

struct resolution *resolve_path(struct arena *arena, const char *path)
{
	struct resolution *found = arena_alloc(arena, sizeof(*found));
	const char *rest = path;

	found->real = "/";
	found->mode = S_IFDIR;
	while (*(rest += strspn(rest, "/")) && !found->error) {
		size_t length = strcspn(rest, "/");
		struct stat status;

		found->real = path_join(arena, found->real, arena_copy(arena, rest, length));
		rest += length;
		if (die_on_resource_error(lstat(found->real, &status)) < 0)
			found->error = errno;
		else if (S_ISLNK(status.st_mode))
			found->error = follow(arena, found, &rest);
		else
			found->mode = status.st_mode;
	}
	if (found->error) {
		found->real = path_join(arena, found->real, rest);
		found->mode = 0;
	}
	return found;
}
