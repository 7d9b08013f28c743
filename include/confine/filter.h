/* seccomp filters. The stock ones are compiled with agentbox; others need libseccomp at launch. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

#include "base/arena.h"

/* Generated at build time. */
extern const struct sock_fprog stock_filter_box;
extern const struct sock_fprog stock_filter_nesting;
extern const struct sock_fprog stock_filter_gateway;

int filter_compile_box(struct arena *arena, bool nesting, const struct strings *also_allowed,
		       struct sock_fprog *out, struct error *err);
int filter_compile_gateway(struct arena *arena, struct sock_fprog *out, struct error *err);

/* A filter to stack on the box's, which refuses these calls and passes all else. */
int filter_compile_denials(struct arena *arena, const struct strings *denied,
			   struct sock_fprog *out, struct error *err);

/* Fails unless libseccomp knows the name. */
int filter_check_name(const char *name, struct error *err);
