/* From inotify's events to visits, and to noticing that a pinned path has gone. */
#pragma once

#include "guard/patrol.h"

/* Reads what has come, and has the patrol look at what it names. */
int events_serve(struct patrol *patrol);

/*
 * An editor may remove a file just before it writes the new one. A path that stays away for longer
 * is pinned no more, so that what appears there later is known to be new.
 */
#define DEPARTURE_MS 250

/* Returns whether it has to be called again soon. */
bool events_check_departures(struct patrol *patrol);
