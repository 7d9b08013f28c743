/* A certificate database of NSS, which is where Chromium looks for CAs. */
#pragma once

#include "base/error.h"
#include "base/io.h"

/* A cert9.db that trusts one self-signed CA for servers. Empty if the CA has 60 KiB or more. */
int nss_make_database(struct arena *arena, struct bytes ca, struct bytes *out, struct error *err);
