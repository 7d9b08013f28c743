/* Makes one kind of system call, harmlessly, and prints its errno, or 0. */
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bits that the kernel ignores, and a careless filter does not. None on a 32-bit machine. */
#define HIGH_BITS (~0UL ^ 0xffffffffUL)
#define STATMOUNT 457
#define MSEAL 462
#define GETXATTRAT 464

static long use_sockets(void)
{
	struct sockaddr_in here = { AF_INET, htons(4000), { htonl(INADDR_LOOPBACK) }, { 0 } };
	int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int client = server < 0 ? -1 : socket(AF_INET, SOCK_STREAM, 0);
	int pair[2];

	if (client < 0 || bind(server, (void *)&here, sizeof(here)) < 0 || listen(server, 1) < 0 ||
	    connect(client, (void *)&here, sizeof(here)) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
		return -1;
	errno = EBADF;
	return fcntl(server, F_GETFD) == FD_CLOEXEC && fcntl(client, F_GETFD) == 0 ? 0 : -1;
}

static long clone_user_namespace(void)
{
	long pid = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);

	if (pid == 0)
		_exit(0);
	return pid;
}

static long make_call(const char *name)
{
	const struct {
		const char *name;
		long number;
		unsigned long arguments[3];
	} calls[] = {
		{ "keyctl",
		  SYS_keyctl,
		  { KEYCTL_GET_KEYRING_ID, (unsigned long)KEY_SPEC_THREAD_KEYRING, 1 } },
		{ "bpf", SYS_bpf, { 0, 1, 1 << 20 } },
		{ "userfaultfd", SYS_userfaultfd, { 1 } },
		{ "tiocsti", SYS_ioctl, { 0, TIOCSTI, (unsigned long)" " } },
		{ "tiocsti-high", SYS_ioctl, { 0, TIOCSTI | HIGH_BITS, (unsigned long)" " } },
		{ "tioclinux", SYS_ioctl, { 0, TIOCLINUX } },
		{ "unshare", SYS_unshare, { CLONE_NEWUSER } },
		{ "setns", SYS_setns, { 99 } },
		{ "clone3", SYS_clone3, { 0 } },
		{ "io_uring", SYS_io_uring_setup, { 0 } },
		{ "vsock-high", SYS_socket, { AF_VSOCK | HIGH_BITS, SOCK_STREAM } },
		{ "packet", SYS_socket, { AF_PACKET, SOCK_RAW } },
		{ "statmount", STATMOUNT, { 0 } },
		{ "mseal", MSEAL, { 1 } },
		{ "getxattrat", GETXATTRAT, { 0 } },
	};

	for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++)
		if (strcmp(name, calls[i].name) == 0)
			return syscall(calls[i].number, calls[i].arguments[0],
				       calls[i].arguments[1], calls[i].arguments[2], 0, 0);
	/* Through libc, which on i386 goes by way of socketcall(). */
	if (strcmp(name, "vsock") == 0)
		return socket(AF_VSOCK, SOCK_STREAM, 0);
	if (strcmp(name, "clone") == 0)
		return clone_user_namespace();
	if (strcmp(name, "sockets") == 0)
		return use_sockets();
	_exit(2);
}

int main(int argc, char **argv)
{
	printf("%d\n", argc == 2 && make_call(argv[1]) >= 0 ? 0 : errno);
	return 0;
}
