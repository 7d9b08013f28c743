/* Reads the index. */
#include "git/index.h"
