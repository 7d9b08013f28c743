/* Opens the folders of paths that come in order. */
#include "files/changes/cursor.h"

#include "base/cleanup.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

void cursor_close(struct cursor *cursor)
{
	close_fd(&cursor->fd);
	free(cursor->folder);
	cursor->folder = NULL;
}

int cursor_folder_of(struct cursor *cursor, const char *path)
{
	size_t length = (size_t)(path_name(path) - path);

	if (cursor->fd >= 0 && strncmp(cursor->folder, path, length) == 0 &&
	    !cursor->folder[length])
		return cursor->fd;
	cursor_close(cursor);
	errno = ENAMETOOLONG;
	if (length >= PATH_MAX)
		return -1;
	cursor->folder = must_have(strndup(path, length));
	return cursor->fd = io_open_folder(AT_FDCWD, cursor->folder);
}
