/* One socket of an inspected connection, with or without TLS. */
#include "gateway/stream.h"

#include <string.h>
#include <sys/socket.h>

enum { RECORD_BYTES = 16 << 10 };

enum transfer { MOVED, WANTS_READ, WANTS_WRITE, ENDED, FAILED };

static enum transfer failed(struct stream *stream, const char *reason)
{
	stream->failure = stream->failure ? stream->failure : reason;
	return FAILED;
}

static enum transfer of_socket(struct stream *stream, ssize_t result, enum transfer if_blocked,
			       size_t *moved)
{
	if (result < 0)
		return errno == EAGAIN ? if_blocked : failed(stream, strerrordesc_np(errno));
	*moved = (size_t)result;
	return result ? MOVED : ENDED;
}

static enum transfer of_tls(struct stream *stream, int result)
{
	switch (result == 1 ? SSL_ERROR_NONE : stream->lib->SSL_get_error(stream->ssl, result)) {
	case SSL_ERROR_NONE:
		return MOVED;
	case SSL_ERROR_WANT_READ:
		return WANTS_READ;
	case SSL_ERROR_WANT_WRITE:
		return WANTS_WRITE;
	case SSL_ERROR_ZERO_RETURN:
		return ENDED;
	default:
		return failed(stream, openssl_reason(stream->lib));
	}
}

bool stream_fill(struct stream *stream)
{
	bool changed = false;

	while (stream->may_read && !stream->has_ended &&
	       buffer_length(&stream->in) < STREAM_BYTES) {
		char *room = buffer_room(&stream->in, RECORD_BYTES);
		size_t size = stream->in.capacity - stream->in.end;
		size_t moved = 0;
		enum transfer result =
			stream->ssl ?
				of_tls(stream,
				       stream->lib->SSL_read_ex(stream->ssl, room, size, &moved)) :
				of_socket(stream, read(stream->fd, room, size), WANTS_READ, &moved);

		stream->in.end += moved;
		stream->may_read = result != WANTS_READ;
		stream->has_ended = result == ENDED || result == FAILED;
		if (result == WANTS_READ || result == WANTS_WRITE)
			break;
		changed = true;
	}
	return changed;
}

bool stream_flush(struct stream *stream)
{
	bool changed = false;

	while (stream->may_write && !stream->is_deaf && buffer_length(&stream->out)) {
		const char *data = buffer_front(&stream->out);
		size_t size = buffer_length(&stream->out);
		size_t moved = 0;
		enum transfer result =
			stream->ssl ? of_tls(stream, stream->lib->SSL_write_ex(stream->ssl, data,
									       size, &moved)) :
				      of_socket(stream, write(stream->fd, data, size), WANTS_WRITE,
						&moved);

		buffer_drop(&stream->out, moved);
		stream->may_write = result != WANTS_WRITE;
		stream->is_deaf = result == ENDED || result == FAILED;
		if (result == WANTS_READ || result == WANTS_WRITE)
			break;
		/* The write may have taken in what a read was waiting for. */
		stream->may_read |= stream->is_deaf;
		changed = true;
	}
	if (stream->is_deaf)
		buffer_drop(&stream->out, buffer_length(&stream->out));
	return changed;
}

void stream_finish(struct stream *stream)
{
	if (stream->is_deaf)
		return;
	/* A peer that has gone need not be told. */
	if (stream->ssl && !stream->failure && stream->lib->SSL_shutdown(stream->ssl) < 0)
		stream->lib->ERR_clear_error();
	(void)shutdown(stream->fd, SHUT_WR);
	stream->is_deaf = true;
}

const char *stream_distrust(const struct stream *stream)
{
	long result = stream->ssl ? stream->lib->SSL_get_verify_result(stream->ssl) : X509_V_OK;

	return result == X509_V_OK ? NULL : stream->lib->X509_verify_cert_error_string(result);
}

void stream_release(struct stream *stream)
{
	if (stream->ssl)
		stream->lib->SSL_free(stream->ssl);
	stream->ssl = NULL;
	buffer_free(&stream->in);
	buffer_free(&stream->out);
}
