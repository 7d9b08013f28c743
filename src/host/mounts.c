/* Reads the caller's mounts from /proc. A drive's label, which is hostile, is often in a path. */
#include "host/mounts.h"

#include <sys/sysmacros.h>

#include "base/io.h"
#include "base/text.h"

enum { DEVICE_FIELD = 2, POINT_FIELD = 4, FIRST_OPTIONAL_FIELD = 6 };

/* The kernel writes a space, a tab, a newline or a backslash as \OOO. */
static const char *unescaped(struct arena *arena, const char *field)
{
	char *text = arena_alloc(arena, strlen(field) + 1);

	for (char *out = text; *field; out++) {
		if (*field == '\\' && strspn(field + 1, "01234567") >= 3) {
			*out = (char)((field[1] - '0') << 6 | (field[2] - '0') << 3 |
				      (field[3] - '0'));
			field += 4;
		} else {
			*out = *field++;
		}
	}
	return text;
}

int host_mounts_read(struct arena *arena, struct host_mounts *out, struct error *err)
{
	struct bytes text;

	if (io_read_file(arena, AT_FDCWD, HOST_MOUNTS_FILE, 64 << 20, &text) < 0)
		return fail_errno(err, "read " HOST_MOUNTS_FILE);

	struct host_mounts mounts = { 0 };

	TEXT_EACH(line, arena, text.data, "\n") {
		struct strings fields = text_split(arena, *line, " ");
		size_t dash = FIRST_OPTIONAL_FIELD;
		char *minor;

		while (dash < fields.count && !text_equal(fields.items[dash], "-"))
			dash++;
		if (dash + 2 >= fields.count)
			continue;

		unsigned int major = (unsigned int)strtoul(fields.items[DEVICE_FIELD], &minor, 10);

		if (*minor == ':')
			*ARRAY_ADD(arena, &mounts) = (struct host_mount){
				makedev(major, (unsigned int)strtoul(minor + 1, NULL, 10)),
				unescaped(arena, fields.items[POINT_FIELD]),
				unescaped(arena, fields.items[dash + 2]),
			};
	}
	*out = mounts;
	return 0;
}
