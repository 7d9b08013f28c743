/* Paths as text. Nothing here looks at a filesystem. */
#include "base/path.h"

#include "base/text.h"

static size_t append_components(char *out, size_t length, const char *path)
{
	while (*(path += strspn(path, "/"))) {
		size_t size = strcspn(path, "/");

		if (size == 2 && text_after(path, "..")) {
			while (length > 0 && out[--length] != '/')
				continue;
		} else if (size != 1 || path[0] != '.') {
			out[length++] = '/';
			memcpy(out + length, path, size);
			length += size;
		}
		path += size;
	}
	return length;
}

char *path_join(struct arena *arena, const char *base, const char *relative)
{
	char *out = arena_alloc(arena, strlen(base) + strlen(relative) + 3);
	size_t length = relative[0] == '/' ? 0 : append_components(out, 0, base);

	length = append_components(out, length, relative);
	if (length == 0)
		out[length++] = '/';
	out[length] = '\0';
	return out;
}

const char *path_below(const char *path, const char *folder)
{
	const char *rest = text_after(path, folder);

	if (!rest || !*rest || text_equal(folder, "/"))
		return rest;
	return *rest == '/' ? rest + 1 : NULL;
}

const char *path_moved(struct arena *arena, const char *path, const char *from, const char *to)
{
	const char *rest = path_below(path, from);

	return rest ? path_join(arena, to, rest) : path;
}

char *path_parent(struct arena *arena, const char *path)
{
	return path_join(arena, path, "..");
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
