/*
 * Has the real git compare files, many for each question. Git sees them only by number, as "a/N"
 * and "b/N", so no name or attribute of a box's steers it. hunks.c prints what it answers.
 */
#include <sys/param.h>

#include "base/process.h"
#include "base/text.h"
#include "files/changes/patch.h"
#include "files/git/question.h"

enum { MAX_FILES = 2000, MAX_BYTES = 8 << 20, NAME_SIZE = 32 };

#define SECTION_START "diff --git "

static const char attributes[] = "*.text diff\n*.binary -diff\n";

void patch_batch_free(struct patch_batch *batch)
{
	worker_end(&batch->git);
	close_fd(&batch->parcel_fd);
	arena_free(&batch->arena);
}

static int start_parcel(struct patch_batch *batch)
{
	int fd = batch->parcel_fd = git_parcel_start();

	if (fd < 0 || git_parcel_add(fd, "a/", "", 0) < 0 || git_parcel_add(fd, "b/", "", 0) < 0)
		return -1;
	return git_parcel_add(fd, ".git/info/attributes", attributes, strlen(attributes));
}

/* `text` has the contents if they have been read. */
static int add_side(struct patch_batch *batch, char folder, const struct patch_file *file,
		    const struct patch_side *side, struct bytes text)
{
	const struct contents *contents = &side->contents;
	char name[NAME_SIZE];

	if (!side->item->mode)
		return 0;
	if (batch->parcel_fd < 0 && start_parcel(batch) < 0)
		return -1;
	text_format(name, sizeof(name), "%c/%06zu.%s", folder, batch->count,
		    file->is_binary ? "binary" : "text");
	batch->bytes += contents->size;
	if (!text.data && contents->fd < 0)
		text.data = contents->text ? contents->text : "";
	if (text.data)
		return git_parcel_add(batch->parcel_fd, name, text.data, (size_t)contents->size);
	return git_parcel_add_part(
		batch->parcel_fd, name,
		(struct git_index_part){ contents->fd, contents->offset, contents->size });
}

/*
 * Git's search for a delta between two large files can take minutes. A patch may as well delete the
 * one and add the other.
 */
static int add_apart(struct patch_batch *batch, const char *name, const struct patch_side *before,
		     const struct patch_side *after)
{
	struct patch_side none = { .item = &item_nothing };

	none.contents.fd = -1;
	return patch_batch_add(batch, name, before, &none) < 0 ?
		       -1 :
		       patch_batch_add(batch, name, &none, after);
}

int patch_batch_add(struct patch_batch *batch, const char *name, const struct patch_side *before,
		    const struct patch_side *after)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct patch *patch = batch->patch;
	struct patch_file file = { name, before->item, after->item,
				   .is_same = contents_equal(&before->contents, &after->contents) };
	struct bytes old = { 0 };
	struct bytes new = { 0 };

	if (!file.is_same && !patch->is_for_eyes && before->item->mode && after->item->mode &&
	    MAX(before->contents.size, after->contents.size) > MAX_BYTES)
		return add_apart(batch, name, before, after);
	if (!file.is_same &&
	    MAX(before->contents.size, after->contents.size) <= PATCH_MAX_TEXT_BYTES &&
	    (contents_read_all(&arena, &before->contents, &old) < 0 ||
	     contents_read_all(&arena, &after->contents, &new) < 0))
		return fail_errno(patch->err, "read %s for the patch", name);
	file.is_binary = !file.is_same &&
			 (!old.data || !patch_is_text(patch, old) || !patch_is_text(patch, new));
	file.needs_git = !file.is_same && !(file.is_binary && patch->is_for_eyes);
	if (file.needs_git && (add_side(batch, 'a', &file, before, old) < 0 ||
			       add_side(batch, 'b', &file, after, new) < 0))
		return fail_errno(patch->err, "read %s for the patch", name);
	ARRAY_APPEND(&batch->arena, batch, &file);
	return batch->count < MAX_FILES && batch->bytes < MAX_BYTES ? 0 : patch_batch_print(batch);
}

static int ask(struct patch_batch *batch, struct git_answer *out)
{
	static const struct worker_folders none;
	struct error *err = batch->patch->err;

	if (!process_has_tool("git"))
		return fail(err, "`diff` needs git, which is not in /usr/bin or /usr/local/bin; "
				 "install it");
	if (!batch->git.pid && git_worker_start(&none, &batch->git, err) < 0)
		return -1;
	if (git_ask_parcel(batch->git.channel_fd, ASK_DIFF, batch->parcel_fd, NULL, out) < 0)
		return fail(err, "git could not compare the files; `agentbox doctor` checks this "
				 "host, and naming fewer paths needs less memory");
	return 0;
}

/* Takes git's section on one file out of `rest`. No line of a file's starts without a sign. */
static bool take_section(struct git_answer *rest, size_t number, struct git_answer *out)
{
	const size_t folder_length = strlen(SECTION_START "a/");
	char name[NAME_SIZE];

	text_format(name, sizeof(name), "%06zu.", number);
	if (rest->length < folder_length + strlen(name) ||
	    memcmp(rest->data + folder_length, name, strlen(name)) != 0)
		return false;

	const char *next = memmem(rest->data, rest->length, "\n" SECTION_START,
				  strlen("\n" SECTION_START));

	*out = (struct git_answer){ rest->data,
				    next ? (size_t)(next + 1 - rest->data) : rest->length };
	*rest = (struct git_answer){ rest->data + out->length, rest->length - out->length };
	return true;
}

int patch_batch_print(struct patch_batch *batch)
{
	AUTO_ANSWER struct git_answer answer = { 0 };

	if (batch->parcel_fd >= 0 && ask(batch, &answer) < 0)
		return -1;
	close_fd(&batch->parcel_fd);

	struct git_answer rest = answer;

	for (size_t i = 0; i < batch->count; i++) {
		const struct patch_file *file = &batch->items[i];
		struct git_answer section = { "", 0 };

		if ((file->needs_git && !take_section(&rest, i, &section)) ||
		    !patch_print_file(batch->patch, file, section.data, section.length))
			return fail(batch->patch->err, "git gave no patch for %s", file->name);
	}
	batch->count = 0;
	batch->bytes = 0;
	return 0;
}
