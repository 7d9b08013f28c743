/* Makes sockets for 32-bit x86 programs, whose own way to ask cannot be filtered. */
#pragma once

/* Answers one notification from the box's filter. */
void socketcall_serve(int listener_fd);
