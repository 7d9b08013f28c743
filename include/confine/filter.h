/* seccomp filters. The stock ones are compiled with agentbox; others need libseccomp at launch. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

#include "base/arena.h"
#include "confine/syscalls.h"

/* Generated at build time. */
extern const struct sock_fprog stock_filter_box;
extern const struct sock_fprog stock_filter_nesting;
extern const struct sock_fprog stock_filter_gateway;
extern const struct sock_fprog stock_filter_relay;
extern const struct sock_fprog stock_filter_signer;
extern const struct sock_fprog stock_filter_terminal;
extern const struct sock_fprog stock_filter_view;
extern const struct sock_fprog stock_filter_files;
extern const struct sock_fprog stock_filter_serial;
extern const struct sock_fprog stock_filter_affinity; /* refuses sched_setaffinity() */

int filter_compile_box(struct arena *arena, bool nesting, const struct strings *also_allowed,
		       struct sock_fprog *out, struct error *err);
int filter_compile_worker(struct arena *arena, const struct syscall_group *allowed,
			  struct sock_fprog *out, struct error *err);

/* A stage for the front of the box's filter, which hands the serial requests to init. */
int filter_compile_serial(struct arena *arena, struct sock_fprog *out, struct error *err);

/* Joins two filters: a call that `first` would allow goes on to `second`, which decides. */
struct sock_fprog filter_chain(struct arena *arena, const struct sock_fprog *first,
			       const struct sock_fprog *second);

/* A filter to stack on the box's, which refuses these calls and passes all else. */
int filter_compile_denials(struct arena *arena, const struct strings *denied,
			   struct sock_fprog *out, struct error *err);

/* Fails unless agentbox or libseccomp knows the name. */
int filter_check_name(const char *name, struct error *err);
