// Counts the calls to libgomp that the linker's --wrap sends here, and prints the totals at exit.
// With chunks of one, each iteration of a shared loop is an independent piece of work.
#include <stdbool.h>
#include <stdio.h>

int omp_get_thread_num(void);
void __real_GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags);

static long barriers, tiles;

void __wrap_GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags) {
  barriers++;
  __real_GOMP_parallel(body, data, threads, flags);
}

// Every thread of the team makes these calls, so only the first counts them.
#define COUNT_TILES(name)                                                                    \
  bool __real_##name(long start, long end, long step, long chunk, long* first, long* last);  \
  bool __wrap_##name(long start, long end, long step, long chunk, long* first, long* last) { \
    if (omp_get_thread_num() == 0 && end > start) tiles += (end - start + step - 1) / step;  \
    return __real_##name(start, end, step, chunk, first, last);                              \
  }

#define COUNT_BARRIER(name)                    \
  void __real_##name(void);                    \
  void __wrap_##name(void) {                   \
    if (omp_get_thread_num() == 0) barriers++; \
    __real_##name();                           \
  }

COUNT_TILES(GOMP_loop_dynamic_start)
COUNT_TILES(GOMP_loop_nonmonotonic_dynamic_start)
COUNT_BARRIER(GOMP_loop_end)
COUNT_BARRIER(GOMP_barrier)

__attribute__((destructor)) static void report(void) {
  fprintf(stderr, "barriers and tiles: %ld %ld\n", barriers, tiles);
}
