/*
 * Both ends of the network benchmarks.
 *
 *   stream serve PORT
 *   stream download|connect|hold HOST PORT [PROXY_PORT]
 *
 * `download` prints MiB a second, and `connect` connections a second. `hold` opens connections,
 * says so, and keeps them until its input ends. The proxy is on loopback.
 */
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DOWNLOAD_MIB = 2048, BLOCK_BYTES = 128 << 10 };
enum { CLIENTS = 16, CONNECTIONS_EACH = 400, HELD = 2000 };

static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
static char block[BLOCK_BYTES];

struct target {
	const char *host, *port, *proxy_port;
	const struct addrinfo *address;
};

static double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static const struct addrinfo *look_up(const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	struct addrinfo *address;

	if (getaddrinfo(host, port, &hints, &address) != 0)
		errx(1, "cannot look up %s", host);
	return address;
}

/* Each side sends its head in one piece, and waits for the other. */
static void read_head(int fd)
{
	ssize_t got = read(fd, block, sizeof(block) - 1);

	block[got < 0 ? 0 : got] = '\0';
}

static void answer(int fd)
{
	read_head(fd);
	if (strstr(block, "GET /large ")) {
		for (long sent = 0; sent < (long)DOWNLOAD_MIB << 20; sent += BLOCK_BYTES)
			if (send(fd, block, sizeof(block), MSG_NOSIGNAL) != sizeof(block))
				break;
	} else if (send(fd, reply, strlen(reply), MSG_NOSIGNAL) > 0 &&
		   strstr(block, "GET /hold ")) {
		return;
	}
	close(fd);
}

static void serve(const struct addrinfo *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		err(1, "listen");
	dprintf(STDOUT_FILENO, "listening\n");
	for (int client; (client = accept(fd, NULL, NULL)) >= 0;)
		answer(client);
	err(1, "accept");
}

static void expect_success(int fd)
{
	read_head(fd);
	if (!strstr(block, "HTTP/1.1 200 "))
		errx(1, "the answer was: %s", block);
}

static int request(const struct target *target, const char *path)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || connect(fd, target->address->ai_addr, target->address->ai_addrlen) < 0)
		err(1, "connect");
	if (target->proxy_port) {
		dprintf(fd, "CONNECT %s:%s HTTP/1.1\r\n\r\n", target->host, target->port);
		expect_success(fd);
	}
	dprintf(fd, "GET %s HTTP/1.1\r\nHost: %s:%s\r\n\r\n", path, target->host, target->port);
	return fd;
}

static long read_to_end(int fd)
{
	long total = 0;

	for (ssize_t got; (got = read(fd, block, sizeof(block))) > 0;)
		total += got;
	close(fd);
	return total;
}

static void download(const struct target *target)
{
	double start = now_seconds();

	if (read_to_end(request(target, "/large")) != (long)DOWNLOAD_MIB << 20)
		errx(1, "the download was cut short");
	printf("%.0f\n", DOWNLOAD_MIB / (now_seconds() - start));
}

static void be_client(const struct target *target)
{
	for (int i = 0; i < CONNECTIONS_EACH; i++)
		if (read_to_end(request(target, "/")) != (long)strlen(reply))
			errx(1, "an answer was cut short");
	_exit(0);
}

static void connect_often(const struct target *target)
{
	double start = now_seconds();
	int status;

	for (int i = 0; i < CLIENTS; i++)
		if (fork() == 0)
			be_client(target);
	for (int i = 0; i < CLIENTS; i++)
		if (wait(&status) < 0 || status != 0)
			errx(1, "a client failed");
	printf("%.0f\n", CLIENTS * CONNECTIONS_EACH / (now_seconds() - start));
}

static void hold(const struct target *target)
{
	for (int i = 0; i < HELD; i++)
		expect_success(request(target, "/hold"));
	dprintf(STDOUT_FILENO, "%d\n", HELD);
	read_to_end(STDIN_FILENO);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const struct target *target);
	} clients[] = { { "download", download }, { "connect", connect_often }, { "hold", hold } };

	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2L * HELD, 2L * HELD }) < 0)
		err(1, "allow %d descriptors", 2 * HELD);
	if (argc == 3 && strcmp(argv[1], "serve") == 0)
		serve(look_up("0.0.0.0", argv[2]));
	for (size_t i = 0; argc >= 4 && i < sizeof(clients) / sizeof(*clients); i++) {
		if (strcmp(argv[1], clients[i].name) != 0)
			continue;
		clients[i].run(&(struct target){ argv[2], argv[3], argv[4],
						 argv[4] ? look_up("127.0.0.1", argv[4]) :
							   look_up(argv[2], argv[3]) });
		return 0;
	}
	errx(2, "the top of stream.c has the usage");
}
