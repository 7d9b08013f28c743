/* git's binary patches: both sides' hashes, and the new contents deflated, in base 85. */
#include <openssl/evp.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/library.h"
#include "base/text.h"
#include "changes/patch.h"

#define ZLIB_FUNCTIONS(F) \
	F(deflateInit_)   \
	F(deflate)        \
	F(deflateEnd)
#define DIGEST_FUNCTIONS(F) \
	F(EVP_MD_CTX_new)   \
	F(EVP_MD_CTX_free)  \
	F(EVP_sha1)         \
	F(EVP_DigestInit)   \
	F(EVP_DigestUpdate) \
	F(EVP_DigestFinal)

enum { LINE_BYTES = 52, CHUNK_BYTES = 1024 * LINE_BYTES, SHA1_BYTES = 20 };

int patch_hash(struct patch *patch, struct patch_side *side)
{
	static const char *const names[] = { DIGEST_FUNCTIONS(LIBRARY_NAME) NULL };
	struct {
		DIGEST_FUNCTIONS(LIBRARY_POINTER)
	} lib;
	AUTO_FREE char *chunk = must_have(malloc(CHUNK_BYTES));
	uint8_t digest[EVP_MAX_MD_SIZE] = { 0 };
	off_t size = side->contents.size;

	if (library_load(LIBRARY_CRYPTO, names, &lib, patch->err) < 0)
		return -1;
	text_format(chunk, CHUNK_BYTES, "blob %jd", (intmax_t)size);

	EVP_MD_CTX *context = must_have(lib.EVP_MD_CTX_new());
	bool ok = lib.EVP_DigestInit(context, lib.EVP_sha1()) &&
		  lib.EVP_DigestUpdate(context, chunk, strlen(chunk) + 1);

	for (off_t at = 0; ok && at < size; at += CHUNK_BYTES) {
		size_t length = (size_t)MIN(size - at, CHUNK_BYTES);

		ok = contents_read(&side->contents, at, chunk, length) == 0 &&
		     lib.EVP_DigestUpdate(context, chunk, length);
	}
	ok = ok && (!side->item->mode || lib.EVP_DigestFinal(context, digest, NULL));
	lib.EVP_MD_CTX_free(context);
	for (size_t i = 0; i < SHA1_BYTES; i++)
		text_format(side->hash + 2 * i, 3, "%02x", digest[i]);
	return ok ? 0 :
		    fail(patch->err,
			 "cannot hash a file for the patch; `--stat` lists the changes");
}

static void print_base85(FILE *out, const uint8_t *data, size_t length)
{
	static const char digits[] = TEXT_DIGITS
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

	for (size_t start = 0; start < length; start += LINE_BYTES) {
		size_t count = MIN(length - start, LINE_BYTES);

		fputc(digits[9 + count], out);
		for (size_t at = 0; at < count; at += 4) {
			uint32_t group = 0;
			char text[5];

			for (size_t i = at; i < at + 4; i++)
				group = group << 8 | (i < count ? data[start + i] : 0);
			for (size_t i = sizeof(text); i-- > 0; group /= 85)
				text[i] = digits[group % 85];
			fwrite_unlocked(text, sizeof(text), 1, out);
		}
		fputc('\n', out);
	}
}

int patch_print_literal(struct patch *patch, const struct contents *contents)
{
	static const char *const names[] = { ZLIB_FUNCTIONS(LIBRARY_NAME) NULL };
	struct {
		ZLIB_FUNCTIONS(LIBRARY_POINTER)
	} lib;
	AUTO_FREE uint8_t *chunks = must_have(malloc(2 * CHUNK_BYTES));
	z_stream stream = { 0 };
	off_t at = 0;

	if (library_load(LIBRARY_ZLIB, names, &lib, patch->err) < 0)
		return -1;
	fprintf(patch->out, "literal %jd\n", (intmax_t)contents->size);

	int state = lib.deflateInit_(&stream, Z_BEST_SPEED, ZLIB_VERSION, sizeof(stream));

	while (state == Z_OK && !ferror(patch->out)) {
		if (!stream.avail_in) {
			stream.next_in = chunks;
			stream.avail_in = (unsigned int)MIN(contents->size - at, CHUNK_BYTES);
			if (contents_read(contents, at, chunks, stream.avail_in) < 0)
				break;
			at += stream.avail_in;
		}
		stream.next_out = chunks + CHUNK_BYTES;
		stream.avail_out = CHUNK_BYTES;
		state = lib.deflate(&stream, at == contents->size ? Z_FINISH : Z_NO_FLUSH);
		print_base85(patch->out, chunks + CHUNK_BYTES, CHUNK_BYTES - stream.avail_out);
	}
	lib.deflateEnd(&stream);
	fputc('\n', patch->out);
	return state == Z_STREAM_END || ferror(patch->out) ?
		       0 :
		       fail(patch->err, "cannot read a file for the patch");
}
