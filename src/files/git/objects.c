/* Walks from a commit to a file. The worker has checked each object against its id. */
#include "files/git/objects.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/text.h"
#include "files/git/plain.h"

struct slot {
	bool is_fetched;
	struct git_object object;
};

void git_objects_free(struct git_objects *objects)
{
	ARRAY_EACH(answer, &objects->answers)
		git_answer_free(answer);
	arena_free(&objects->arena);
}

int git_objects_fetch(struct git_objects *objects)
{
	struct git_answer rest;

	if (!objects->wanted.count)
		return 0;
	if (objects->total_bytes > GIT_MAX_OBJECTS_BYTES ||
	    git_ask(objects->git_fd, objects->layout, ASK_OBJECTS, &objects->wanted, &rest) < 0)
		return -1;
	*ARRAY_ADD(&objects->arena, &objects->answers) = rest;
	objects->total_bytes += rest.length;
	ARRAY_EACH(name, &objects->wanted) {
		struct slot *slot = table_get(&objects->by_name, *name);

		if (!git_take_object(&rest, &slot->object) ||
		    (*slot->object.type && git_is_id(*name) && !text_equal(slot->object.id, *name)))
			return -1;
		slot->is_fetched = true;
	}
	objects->wanted.count = 0;
	return 1;
}

/* Returns GIT_FILE if the object is there and has this type. Queues one that is not fetched. */
static enum git_finding get(struct git_objects *objects, const char *name, const char *type,
			    const struct git_object **out)
{
	struct slot *slot = table_get(&objects->by_name, name);

	if (!slot) {
		slot = arena_alloc(&objects->arena, sizeof(*slot));
		table_put(&objects->arena, &objects->by_name, name, slot);
		strings_add_copy(&objects->arena, &objects->wanted, name);
	}
	*out = &slot->object;
	if (!slot->is_fetched)
		return GIT_PENDING;
	return text_equal(slot->object.type, type) ? GIT_FILE : GIT_UNUSABLE;
}

/* Each entry is "MODE NAME", a NUL, and the id as bytes. `mode` is 0 if the tree lacks the name. */
static bool find_entry(const struct git_object *tree, const char *name, size_t name_length,
		       mode_t *mode, char id[GIT_ID_SIZE])
{
	size_t id_bytes = strlen(tree->id) / 2;

	*mode = 0;
	for (struct git_answer rest = { tree->data, tree->length }; rest.length;) {
		const char *field = git_take_field(&rest);
		const char *space = field ? strchr(field, ' ') : NULL;

		if (!space || rest.length < id_bytes)
			return false;
		if (strncmp(space + 1, name, name_length) == 0 && !space[1 + name_length]) {
			for (size_t i = 0; i < id_bytes; i++)
				text_format(id + 2 * i, 3, "%02x", (unsigned char)rest.data[i]);
			return (*mode = (mode_t)strtoul(field, NULL, 8)) != 0;
		}
		rest = (struct git_answer){ rest.data + id_bytes, rest.length - id_bytes };
	}
	return true;
}

/* A commit starts with "tree ID". */
static bool find_root(const struct git_object *commit, char id[GIT_ID_SIZE])
{
	const size_t start = strlen("tree ");
	size_t length = strlen(commit->id);

	if (commit->length < start + length || memcmp(commit->data, "tree ", start) != 0)
		return false;
	*(char *)mempcpy(id, commit->data + start, length) = '\0';
	return git_is_id(id);
}

enum git_finding git_objects_find(struct git_objects *objects, const char *commit, const char *path,
				  struct git_tree_file *out)
{
	const struct git_object *object;
	enum git_finding finding = get(objects, commit, "commit", &object);
	mode_t mode;

	if (finding != GIT_FILE)
		return finding;
	if (!find_root(object, out->id))
		return GIT_UNUSABLE;
	for (size_t length;; path += length + 1) {
		length = strcspn(path, "/");
		if ((finding = get(objects, out->id, "tree", &object)) != GIT_FILE)
			return finding;
		if (!find_entry(object, path, length, &mode, out->id))
			return GIT_UNUSABLE;
		if (!mode || (path[length] && !S_ISDIR(mode)))
			return GIT_NO_FILE;
		if (!path[length])
			break;
	}
	out->is_executable = mode & S_IXUSR;
	return S_ISREG(mode) ? GIT_FILE : GIT_UNUSABLE;
}

enum git_finding git_objects_compare(struct git_objects *objects, const char *id, int fd)
{
	const struct git_object *blob;
	enum git_finding finding = get(objects, id, "blob", &blob);
	struct stat status;
	char chunk[16 << 10];

	if (finding != GIT_FILE)
		return finding;
	if (fstat(fd, &status) < 0 || (size_t)status.st_size != blob->length)
		return GIT_NO_FILE;
	for (size_t at = 0; at < blob->length; at += sizeof(chunk)) {
		size_t length = MIN(sizeof(chunk), blob->length - at);

		if (pread(fd, chunk, length, (off_t)at) != (ssize_t)length ||
		    memcmp(chunk, blob->data + at, length) != 0)
			return GIT_NO_FILE;
	}
	return GIT_FILE;
}
