/* Looks for a field named "_method" in a form, as it streams by. Many servers obey one. */
#pragma once

#include <stdint.h>

#include "base/io.h"

struct form_scan {
	uint64_t recent, older; /* the last 16 characters that count */
	int escape_digits;	/* how many are still to come */
	uint8_t escaped;
};

#define FORM_SCAN_START ((struct form_scan){ .recent = '&' })

bool form_scan_finds_method(struct form_scan *scan, struct bytes piece);
