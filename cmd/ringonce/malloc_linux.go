package main

/*
#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>

// Pebble's cache comes from malloc. glibc keeps what is freed in an arena for each thread, which multiplies the cache.
// This runs before Go starts its threads.
__attribute__((constructor)) static void keep_malloc_small(void) {
	if (!getenv("MALLOC_ARENA_MAX")) {
		mallopt(M_ARENA_MAX, 1);
		// Left to rise, the threshold puts memtables among the blocks.
		mallopt(M_MMAP_THRESHOLD, 1 << 20);
	}
}
#endif
*/
import "C"
