/* `stream serve PORT` sends each client a fixed amount. `stream HOST PORT` prints its MiB/s. */
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { TOTAL_MIB = 2048, BLOCK_BYTES = 128 << 10 };

static char block[BLOCK_BYTES];

static double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int serve(int fd, const struct addrinfo *address)
{
	if (bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, 8) < 0)
		return 1;
	puts("listening");
	fflush(stdout);
	for (int client; (client = accept(fd, NULL, NULL)) >= 0; close(client))
		for (long sent = 0; sent < (long)TOTAL_MIB << 20; sent += BLOCK_BYTES)
			if (send(client, block, sizeof(block), MSG_NOSIGNAL) != sizeof(block))
				break;
	return 1;
}

static int fetch(int fd, const struct addrinfo *address)
{
	double start = now_seconds();
	long total = 0;

	if (connect(fd, address->ai_addr, address->ai_addrlen) < 0)
		return 1;
	for (ssize_t got; (got = read(fd, block, sizeof(block))) > 0;)
		total += got;
	printf("%.0f\n", TOTAL_MIB / (now_seconds() - start));
	return total != (long)TOTAL_MIB << 20;
}

int main(int argc, char **argv)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	int serving = argc == 3 && strcmp(argv[1], "serve") == 0;
	struct addrinfo *address;

	if (argc != 3 || getaddrinfo(serving ? "0.0.0.0" : argv[1], argv[2], &hints, &address) != 0)
		return 2;
	return (serving ? serve : fetch)(socket(AF_INET, SOCK_STREAM, 0), address);
}
