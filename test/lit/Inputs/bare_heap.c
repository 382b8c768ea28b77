// A heap for programs without a C library, which have one block at a time.
#include <stddef.h>

static _Alignas(16) char block[1 << 17];
static int is_taken;

void *malloc(size_t bytes) { return bytes <= sizeof block && !is_taken++ ? block : NULL; }

void free(void *taken) { is_taken = 0; }
