/* A row of the table of commands, in main.c. */
#pragma once

struct invocation;

struct command {
	const char *name;
	const char *usage;
	const char *help;
	int (*run)(struct invocation *call);
	unsigned int groups;
	unsigned int most_operands;
};
