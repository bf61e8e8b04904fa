/* uthash and utlist, set to fail as our own allocation does. Include this, never them. */
#ifndef COMMON_HASH_H
#define COMMON_HASH_H

#include "common/alloc.h"

#define uthash_fatal(message) out_of_memory()

#include <uthash.h>
#include <utlist.h>

#endif
