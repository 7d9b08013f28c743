/* Reads the kernel's tables of the box's sockets. They hold only numbers, in the kernel's words. */
#include "panel/ports.h"

#include <stdio.h>

#include "base/io.h"
#include "base/loopback.h"
#include "base/text.h"

enum { MOST_LINES = 1024, DNS_PORT = 53 };
enum { FIRST_UNPRIVILEGED = 1024, UNPRIVILEGED_OFFSET = 8000, MOST_TRIES = 20 };

/* Any address, 127.0.0.1, and their IPv6 forms, as a little-endian kernel prints them. */
#define REACHABLE                                             \
	"00000000 0100007F 00000000000000000000000000000000 " \
	"00000000000000000000000001000000 0000000000000000FFFF00000100007F"

/* The listeners come first in a table, so a box's connections are not read. */
static void read_table(int proc_net_fd, const char *name, bool is_listening[PORT_NUMBERS])
{
	int fd = openat(proc_net_fd, name, O_RDONLY | O_CLOEXEC);
	FILE *table = fd < 0 ? NULL : must_have(fdopen(fd, "r"));
	char line[256];

	for (int i = 0; table && i < MOST_LINES && fgets(line, sizeof(line), table); i++) {
		char address[33];
		char port[5];
		char state[3];

		if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s", address, port, state) != 3)
			continue;
		if (!text_equal(state, "0A"))
			break;
		is_listening[(uint16_t)strtoul(port, NULL, 16)] |= text_in_words(address,
										 REACHABLE);
	}
	if (table)
		(void)fclose(table);
}

void ports_find(int proc_net_fd, bool is_listening[PORT_NUMBERS])
{
	memset(is_listening, 0, PORT_NUMBERS);
	read_table(proc_net_fd, "tcp", is_listening);
	read_table(proc_net_fd, "tcp6", is_listening);
	/* That listener is the gateway's. */
	is_listening[DNS_PORT] = false;
}

uint16_t ports_choose(uint16_t box_port)
{
	uint32_t first = box_port + (box_port < FIRST_UNPRIVILEGED ? UNPRIVILEGED_OFFSET : 0U);

	for (uint32_t port = first; port < first + MOST_TRIES && port <= UINT16_MAX; port++) {
		int fds[LOOPBACK_FAMILIES];

		if (loopback_listen((uint16_t)port, fds) < 0)
			continue;
		close_fd(&fds[0]);
		close_fd(&fds[1]);
		return (uint16_t)port;
	}
	return box_port;
}
