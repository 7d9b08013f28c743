/*
 * Three-way merges. Git merges texts itself. It has no command that merges indexes without their
 * objects, so it lists all three, and then edits ours; that keeps the cached trees true.
 */
#include "files/git/merge.h"

#include <sys/param.h>

#include "base/table.h"
#include "base/text.h"
#include "files/git/question.h"

static bool is_text(struct bytes bytes)
{
	return !bytes.length ||
	       (bytes.length <= GIT_MAX_TEXT_BYTES && !memchr(bytes.data, 0, bytes.length));
}

int git_merge_texts(struct arena *arena, int git_fd, const struct git_merge *merge,
		    struct bytes *out)
{
	if (!is_text(merge->base) || !is_text(merge->ours) || !is_text(merge->theirs))
		return 0;

	AUTO_CLOSE int fd = git_parcel_start();
	AUTO_ANSWER struct git_answer answer = { 0 };

	if (fd < 0 || git_parcel_add(fd, "base", merge->base.data, merge->base.length) < 0 ||
	    git_parcel_add(fd, "ours", merge->ours.data, merge->ours.length) < 0 ||
	    git_parcel_add(fd, "theirs", merge->theirs.data, merge->theirs.length) < 0 ||
	    git_ask_parcel(git_fd, ASK_MERGE, fd, NULL, &answer) < 0)
		return -1;
	if (answer.length && !*answer.data)
		return 0;
	*out = (struct bytes){ arena_copy(arena, answer.data, answer.length), answer.length };
	return 1;
}

/* The flags of an entry that a user can set, as `git ls-files --debug` shows them. */
enum { ASSUME_UNCHANGED = 1 << 15, INTENT_TO_ADD = 1 << 29, SKIP_WORK_TREE = 1 << 30 };

static const struct {
	unsigned long flag;
	enum git_question question;
} setters[] = {
	{ INTENT_TO_ADD, ASK_INTEND_TO_ADD },
	{ SKIP_WORK_TREE, ASK_SKIP_WORK_TREE },
	{ ASSUME_UNCHANGED, ASK_ASSUME_UNCHANGED },
};

enum { BASE, OURS, THEIRS, SIDES, STAGES = 4 };

/* What one index has at one path. */
struct entry {
	const char *stages[STAGES]; /* "MODE ID STAGE\tPATH", or NULL */
	unsigned long flags;
};

struct index_path {
	const char *path;
	struct entry sides[SIDES];
};

struct index_merge {
	struct arena *arena;
	int git_fd;
	ARRAY_BODY(struct index_path *);
	struct table by_path;
	struct table our_files, our_folders; /* what ours has changed, and the folders above that */
	int id_length;
};

static struct entry *entry_at(struct index_merge *merge, const char *path, int side)
{
	struct index_path *found = table_get(&merge->by_path, path);

	if (!found) {
		found = arena_alloc(merge->arena, sizeof(*found));
		found->path = path;
		table_put(merge->arena, &merge->by_path, path, found);
		*ARRAY_ADD(merge->arena, merge) = found;
	}
	return &found->sides[side];
}

/* An entry is "MODE ID STAGE\tPATH", a NUL, and indented lines. The last line has "flags: ". */
static int read_entries(struct index_merge *merge, struct git_answer listing, int side)
{
	char *at = arena_copy(merge->arena, listing.data, listing.length);

	for (const char *end = at + listing.length; at < end; at++) {
		const char *line = at;
		const char *id = strchr(line, ' ');
		const char *tab = strchr(line, '\t');
		int length = id ? (int)strspn(++id, TEXT_SMALL_HEX) : 0;

		at += strlen(at) + 1;
		if (!length || tab != id + length + 2 || tab[-1] < '0' || tab[-1] >= '0' + STAGES ||
		    (merge->id_length && length != merge->id_length) || at >= end ||
		    !git_is_tracked_path(tab + 1) || !(at = strstr(at, "flags: ")))
			return -1;

		struct entry *entry = entry_at(merge, tab + 1, side);

		merge->id_length = length;
		entry->stages[tab[-1] - '0'] = line;
		entry->flags = strtoul(at + strlen("flags: "), &at, 16) &
			       (ASSUME_UNCHANGED | INTENT_TO_ADD | SKIP_WORK_TREE);
		if (*at != '\n')
			return -1;
	}
	return 0;
}

/* Git would drop a sparse index's folders. Only "EOIE" and the checksum can follow "sdir". */
static bool is_sparse(struct bytes index)
{
	static const char mark[8] = "sdir";
	size_t tail = MIN(index.length, sizeof(mark) + 44 + 32);

	return memmem(index.data + index.length - tail, tail, mark, sizeof(mark)) != NULL;
}

static int list_side(struct index_merge *merge, struct bytes index, int side)
{
	if (!index.length)
		return 0;

	AUTO_CLOSE int fd = git_parcel_start();
	AUTO_ANSWER struct git_answer listing = { 0 };

	if (fd < 0 || index.length > GIT_MAX_OBJECTS_BYTES || is_sparse(index) ||
	    git_parcel_add(fd, GIT_PARCEL_INDEX, index.data, index.length) < 0 ||
	    git_ask_parcel(merge->git_fd, ASK_ENTRIES, fd, NULL, &listing) < 0)
		return -1;
	return read_entries(merge, listing, side);
}

static bool are_equal(const struct entry *one, const struct entry *other)
{
	for (size_t i = 0; i < STAGES; i++)
		if (!text_equal(one->stages[i] ? one->stages[i] : "",
				other->stages[i] ? other->stages[i] : ""))
			return false;
	return one->flags == other->flags;
}

static bool is_absent(const struct entry *entry)
{
	return are_equal(entry, &(struct entry){ 0 });
}

static void note_ours(struct index_merge *merge, const char *path)
{
	char *folder = arena_text(merge->arena, path);

	table_put(merge->arena, &merge->our_files, path, merge);
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		table_put(merge->arena, &merge->our_folders, folder, merge);
	}
}

/* Would adding `path` make git drop an entry of ours, since a name is a file's or a folder's? */
static bool displaces_ours(const struct index_merge *merge, const char *path)
{
	char *folder = arena_text(merge->arena, path);

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		if (table_get(&merge->our_files, folder))
			return true;
	}
	return table_get(&merge->our_folders, path) != NULL;
}

struct edits {
	struct strings entries;
	struct strings flagged[COUNT_OF(setters)];
};

static void take_theirs(const struct index_merge *merge, const struct index_path *path,
			struct edits *edits)
{
	const struct entry *theirs = &path->sides[THEIRS];
	bool is_intent = theirs->flags & INTENT_TO_ADD;

	/* An entry at stage 0 replaces all that its path had. */
	if (!theirs->stages[0] || is_intent)
		strings_printf(merge->arena, &edits->entries, "0 %0*d\t%s", merge->id_length, 0,
			       path->path);
	for (size_t i = 0; i < STAGES && !is_intent; i++)
		if (theirs->stages[i])
			strings_add(merge->arena, &edits->entries, theirs->stages[i]);
	for (size_t i = 0; i < COUNT_OF(setters) && theirs->stages[0]; i++)
		if (theirs->flags & setters[i].flag)
			strings_add(merge->arena, &edits->flagged[i], path->path);
}

static struct edits choose_edits(struct index_merge *merge)
{
	struct edits edits = { 0 };

	ARRAY_EACH(path, merge) {
		const struct entry *sides = (*path)->sides;

		if (!are_equal(&sides[OURS], &sides[BASE]) && !is_absent(&sides[OURS]))
			note_ours(merge, (*path)->path);
	}
	ARRAY_EACH(path, merge) {
		const struct entry *sides = (*path)->sides;

		if (are_equal(&sides[OURS], &sides[BASE]) &&
		    !are_equal(&sides[THEIRS], &sides[BASE]) &&
		    (is_absent(&sides[THEIRS]) || !displaces_ours(merge, (*path)->path)))
			take_theirs(merge, *path, &edits);
	}
	return edits;
}

static int edit(const struct index_merge *merge, enum git_question question,
		const struct strings *input, struct bytes *index)
{
	if (!input->count)
		return 0;

	AUTO_CLOSE int fd = git_parcel_start();
	AUTO_ANSWER struct git_answer answer = { 0 };

	if (fd < 0 ||
	    (index->length && git_parcel_add(fd, GIT_PARCEL_INDEX, index->data, index->length) < 0))
		return -1;
	/* A path in ".git" would take the place of one of the worker's own files. */
	for (size_t i = 0; question == ASK_INTEND_TO_ADD && i < input->count; i++)
		if (text_after(input->items[i], ".git/") ||
		    git_parcel_add(fd, input->items[i], "", 0) < 0)
			return -1;
	if (git_ask_parcel(merge->git_fd, question, fd, input, &answer) < 0)
		return -1;
	*index = (struct bytes){ arena_copy(merge->arena, answer.data, answer.length),
				 answer.length };
	return 0;
}

int git_merge_indexes(struct arena *arena, int git_fd, const struct git_merge *merge,
		      struct bytes *out)
{
	AUTO_ARENA struct arena own = { 0 };
	struct index_merge indexes = { .arena = &own, .git_fd = git_fd };
	struct bytes index = merge->ours;

	if (list_side(&indexes, merge->base, BASE) < 0 || list_side(&indexes, index, OURS) < 0 ||
	    list_side(&indexes, merge->theirs, THEIRS) < 0)
		return -1;

	struct edits edits = choose_edits(&indexes);

	if (edit(&indexes, ASK_SET_ENTRIES, &edits.entries, &index) < 0)
		return -1;
	for (size_t i = 0; i < COUNT_OF(setters); i++)
		if (edit(&indexes, setters[i].question, &edits.flagged[i], &index) < 0)
			return -1;
	*out = (struct bytes){ arena_copy(arena, index.length ? index.data : "", index.length),
			       index.length };
	return 1;
}
