/*
 * The control socket. It lies in the state directory, which no box of this caller's can see. But a
 * box that was started with another XDG_STATE_HOME might be granted it; so each request comes with
 * a descriptor of the monitor's own user namespace, which no process in a box can get.
 */
#include "monitor/control_server.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "policy/secrets.h"

enum { REST_MS = 100 };

int control_listen(struct control *control, struct error *err)
{
	const struct sockaddr_un address = control_address(control->run->fd);
	int fd = control->listener_fd = socket(AF_UNIX,
					       SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return fail_errno(err, "make the box's control socket in %s", control->run->path);
	return 0;
}

static bool is_outside_any_box(int client_fd, int namespace_fd)
{
	struct ucred peer;
	struct stat theirs;
	struct stat ours;

	return getsockopt(client_fd, SOL_SOCKET, SO_PEERCRED, &peer,
			  &(socklen_t){ sizeof(peer) }) == 0 &&
	       peer.uid == geteuid() && fstat(namespace_fd, &theirs) == 0 &&
	       stat(CONTROL_PROOF, &ours) == 0 && theirs.st_dev == ours.st_dev &&
	       theirs.st_ino == ours.st_ino;
}

static int check_exec(struct control *control, const struct control_request *request,
		      struct error *err)
{
	ARRAY_EACH(secret, &control->grants->plan->policy->secrets) {
		const char *source = secret_variable(secret);

		if (text_in_words(secret->name, request->variables) ||
		    (source && text_in_words(source, request->variables)))
			return fail(err,
				    "that would show the box the secret %s; leave out its --env",
				    secret->name);
	}
	if (!io_is_ready(control->lifetime->init_fd, POLLOUT))
		return fail(err, "the box is too busy to take another command; try again");
	event_record(control->lifetime->log,
		     &(struct event){ EVENT_EXEC, .command = request->text });
	return 0;
}

static int carry_out(struct control *control, enum control_verb verb,
		     const struct control_request *request, struct error *answer)
{
	if (verb == CONTROL_STOP) {
		if (!lifetime_is_over(control->lifetime))
			lifetime_stop(control->lifetime, END_STOPPED);
		return 0;
	}
	if (lifetime_is_over(control->lifetime) || control->lifetime->is_stopping)
		return fail(answer, CONTROL_ENDING);
	if (verb == CONTROL_WATCH)
		grants_drop_resets(control->grants, true);
	if (verb == CONTROL_WATCH)
		return control->watchers->count < WATCHERS_MAX ?
			       0 :
			       fail(answer, "%d panels are open on this box; close one",
				    WATCHERS_MAX);
	if (verb == CONTROL_EXEC)
		return check_exec(control, request, answer);
	if (verb == CONTROL_ALLOW || verb == CONTROL_REFUSE)
		return questions_answer(control->grants, verb == CONTROL_ALLOW, request, answer);
	return grants_change(control->grants, verb == CONTROL_GRANT, request, answer);
}

static void hear_client(struct control *control, int client_fd)
{
	static const struct message_shape shapes[] = {
		{ CONTROL_STOP, sizeof(struct control_request), true },
		{ CONTROL_EXEC, sizeof(struct control_request), true },
		{ CONTROL_WATCH, sizeof(struct control_request), true },
		{ CONTROL_GRANT, sizeof(struct control_request), true },
		{ CONTROL_REVOKE, sizeof(struct control_request), true },
		{ CONTROL_ALLOW, sizeof(struct control_request), true },
		{ CONTROL_REFUSE, sizeof(struct control_request), true },
	};
	struct control_request request;
	struct message message;
	struct error answer = { "" };

	if (message_receive(client_fd, shapes, COUNT_OF(shapes), &message) != 1)
		return;

	AUTO_CLOSE int namespace_fd = message.fd;

	memcpy(&request, message.body, sizeof(request));
	request.text[sizeof(request.text) - 1] = request.variables[sizeof(request.variables) - 1] =
		'\0';

	int result =
		is_outside_any_box(client_fd, namespace_fd) && request.kind < GRANT_KINDS ?
			carry_out(control, message.type, &request, &answer) :
			fail(&answer,
			     "a box cannot be controlled from inside a box or another container");

	if (message_send(client_fd, result < 0 ? CONTROL_FAILED : CONTROL_DONE, &answer,
			 sizeof(answer), -1) < 0 ||
	    result < 0)
		return;
	/* For `exec`, the client's socket goes on to init. If init has gone, it just closes. */
	if (message.type == CONTROL_EXEC)
		(void)message_send(control->lifetime->init_fd, BOX_EXEC, NULL, 0, client_fd);
	if (message.type == CONTROL_WATCH)
		watchers_add(control->watchers, fcntl(client_fd, F_DUPFD_CLOEXEC, 0));
}

static void on_client(void *context)
{
	struct control *control = context;

	for (size_t i = 0; i < control->client_count; i++) {
		if (!io_is_ready(control->client_fds[i], POLLIN))
			continue;
		hear_client(control, control->client_fds[i]);
		close_fd(&control->client_fds[i]);
		control->client_fds[i] = control->client_fds[--control->client_count];
	}
}

/* If accept() fails for want of resources, the listener stays ready, and the loop would spin. */
static void admit_client(void *context)
{
	struct control *control = context;
	int fd = accept4(control->listener_fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		control->client_fds[control->client_count++] = fd;
	else
		control->rest_until_ms = clock_steady_ms() + REST_MS;
}

void control_watch(struct loop *loop, void *context)
{
	struct control *control = context;

	for (size_t i = 0; i < control->client_count; i++)
		loop_watch(loop, &control->client_fds[i], POLLIN, on_client, control);
	if (control->rest_until_ms > clock_steady_ms())
		loop_at(loop, control->rest_until_ms, NULL, NULL);
	else if (control->client_count < CONTROL_MAX_CLIENTS)
		loop_watch(loop, &control->listener_fd, POLLIN, admit_client, control);
}

void control_close(struct control *control)
{
	if (control->listener_fd >= 0)
		(void)unlinkat(control->run->fd, CONTROL_SOCKET, 0);
	close_fd(&control->listener_fd);
	while (control->client_count)
		close_fd(&control->client_fds[--control->client_count]);
}
