// Linked with --wrap=GOMP_parallel, this reports how many threads each parallel region had.
#include <omp.h>
#include <stdio.h>

void __real_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);

struct Region {
  void (*body)(void *);
  void *data;
};

static void report_and_run(void *argument) {
  struct Region *region = argument;
  if (omp_get_thread_num() == 0)
    fprintf(stderr, "team of %d\n", omp_get_num_threads());
  region->body(region->data);
}

void __wrap_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
  __real_GOMP_parallel(report_and_run, &(struct Region){body, data}, threads, flags);
}
