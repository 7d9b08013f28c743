/* Carries the box's DNS queries to the name server and its replies back, over UDP and TCP. */
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "net/dns/stub.h"
#include "net/reader.h"

enum { MAX_WAITING_DATAGRAMS = 256, MAX_STREAMS = 32, IDLE_MS = 10000, LENGTH_BYTES = 2 };

struct datagram {
	struct dns_question question; /* first, so that it leads back here */
	int fd;
	struct msghdr header;
	struct iovec body;
	struct sockaddr_in client;
	_Alignas(struct cmsghdr) char destination[CMSG_SPACE(sizeof(struct in_pktinfo))];
};

/* IP_PKTINFO makes the reply come from the address that was asked. Clients retry a loss. */
static void send_datagram(struct dns_question *question, struct bytes reply)
{
	struct datagram *datagram = (struct datagram *)question;

	datagram->body = (struct iovec){ reply.data, reply.length };
	(void)sendmsg(datagram->fd, &datagram->header, 0);
	question->gateway->dns_datagram_count--;
	free(datagram);
}

bool dns_serve_datagram(struct gateway *gateway, struct served_socket *served)
{
	struct datagram *datagram = must_have(malloc(sizeof(*datagram)));
	struct dns_question *question = &datagram->question;

	*datagram = (struct datagram){
		.question = { .gateway = gateway,
			      .most_reply_bytes = DNS_MAX_BYTES,
			      .deliver = send_datagram },
		.fd = served->socket.fd,
		.header = { .msg_name = &datagram->client,
			    .msg_namelen = sizeof(datagram->client),
			    .msg_iov = &datagram->body,
			    .msg_iovlen = 1,
			    .msg_control = datagram->destination,
			    .msg_controllen = sizeof(datagram->destination) },
		.body = { question->packet, sizeof(question->packet) },
	};

	ssize_t length = recvmsg(datagram->fd, &datagram->header, 0);

	if (length < 0 || !dns_wants_reply(question->packet, (size_t)length) ||
	    gateway->dns_datagram_count == MAX_WAITING_DATAGRAMS) {
		free(datagram);
		return length >= 0;
	}
	question->length = (size_t)length;
	gateway->dns_datagram_count++;
	stub_ask(question);
	return true;
}

/* A stream has one query at a time: it reads that, awaits the name server, and writes the reply. */
struct dns_stream {
	struct dns_question question; /* first, so that it leads back here */
	struct served_socket *listener;
	int fd;
	struct event *event;
	struct buffer in, out;
};

static void close_stream(struct dns_stream *stream)
{
	struct gateway *gateway = stream->question.gateway;

	if (gateway->dns_stream_count-- == MAX_STREAMS)
		(void)gateway->lib.event_add(stream->listener->event, NULL);
	close_fd(&stream->fd);
	buffer_free(&stream->in);
	buffer_free(&stream->out);
	free(stream);
}

static void on_stream(int fd, short what, void *context);

static void await_client(struct dns_stream *stream)
{
	stream->event = gateway_watch(stream->question.gateway, stream->fd,
				      buffer_length(&stream->out) ? EV_WRITE : EV_READ, IDLE_MS,
				      on_stream, stream);
	if (!stream->event)
		close_stream(stream);
}

static void queue_reply(struct dns_question *question, struct bytes reply)
{
	struct dns_stream *stream = (struct dns_stream *)question;

	buffer_add_number(&stream->out, reply.length, LENGTH_BYTES);
	buffer_add(&stream->out, reply.data, reply.length);
	await_client(stream);
}

static size_t missing_bytes(const struct buffer *in)
{
	struct reader reader = { (const uint8_t *)buffer_front(in), buffer_length(in), false };

	return LENGTH_BYTES + reader_number(&reader, LENGTH_BYTES) - buffer_length(in);
}

static void take_query(struct dns_stream *stream)
{
	struct dns_question *question = &stream->question;

	question->length = MIN(buffer_length(&stream->in) - LENGTH_BYTES, DNS_MAX_BYTES);
	memcpy(question->packet, buffer_front(&stream->in) + LENGTH_BYTES, question->length);
	buffer_free(&stream->in);
	if (dns_wants_reply(question->packet, question->length))
		stub_ask(question);
	else
		close_stream(stream);
}

static void on_stream(int fd, short what, void *context)
{
	struct dns_stream *stream = context;
	struct buffer *in = &stream->in;
	struct buffer *out = &stream->out;
	size_t missing = missing_bytes(in);
	ssize_t moved = 0;

	gateway_unwatch(stream->question.gateway, &stream->event);
	if (what & EV_WRITE &&
	    (moved = send(fd, buffer_front(out), buffer_length(out), MSG_NOSIGNAL)) > 0)
		buffer_drop(out, (size_t)moved);
	if (what & EV_READ && (moved = recv(fd, buffer_room(in, missing), missing, 0)) > 0)
		in->end += (size_t)moved;
	if (moved == 0 || (moved < 0 && errno != EAGAIN))
		close_stream(stream);
	else if (missing_bytes(in) == 0)
		take_query(stream);
	else
		await_client(stream);
}

/* Clients beyond the limit wait in the kernel's queue. */
bool dns_accept_stream(struct gateway *gateway, struct served_socket *served)
{
	if (gateway->dns_stream_count == MAX_STREAMS) {
		(void)gateway->lib.event_del(served->event);
		return false;
	}

	int fd = accept4(served->socket.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return errno == ECONNABORTED;

	struct dns_stream *stream = must_alloc(sizeof(*stream));

	stream->question.gateway = gateway;
	stream->question.most_reply_bytes = UINT16_MAX;
	stream->question.deliver = queue_reply;
	stream->listener = served;
	stream->fd = fd;
	gateway->dns_stream_count++;
	await_client(stream);
	return true;
}
