/* Why this machine refused a namespace, and what to change. */
#pragma once

#include "base/error.h"

/* Adds the likely cause and its fix to an error whose errno was `cause`. Returns -1. */
int namespaces_explain(int cause, struct error *err);
