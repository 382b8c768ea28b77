// Counts what a kernel asks of the heap, and can refuse it. Link with -Wl,--wrap=malloc,--wrap=free.
#include <stdio.h>

void *__real_malloc(size_t);
void __real_free(void *);
static volatile long requests, live, bytes, refuse;

void *__wrap_malloc(size_t size) {
  requests++;
  bytes += size;
  live += !refuse;
  return refuse ? NULL : __real_malloc(size);
}

void __wrap_free(void *block) {
  live -= block != NULL;
  __real_free(block);
}

static void watch_heap(int refuses) {
  requests = live = bytes = 0;
  refuse = refuses;
}

static void report_heap(long limit) {
  fprintf(stderr, "%ld requests, %ld live, %s\n", requests, live, bytes <= limit ? "small" : "large");
  refuse = 0;
}
