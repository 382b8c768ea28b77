// The kernel is called from the user's own threads at once, and from inside an OpenMP region, where
// it must not bind to the user's team.
//
// REQUIRES: libomp
// RUN: %plain-clang -O2 -fopenmp %s -o %t.plain
// RUN: %threaded %clang -O2 -fopenmp %s -o %t
// RUN: %shares %t
// RUN: env OMP_MAX_ACTIVE_LEVELS=2 %shares %t
// RUN: %threaded %clang -O2 -fopenmp -mllvm -lory-omp-backend=LLVM %s -o %t
// RUN: %shares %t
// RUN: env OMP_MAX_ACTIVE_LEVELS=2 %shares %t
//
// clang cannot compile a region for GNU's runtime, so this build makes the call itself.
// RUN: %threaded %clang -O2 %s %gomp -o %t
// RUN: %shares %t
// RUN: env OMP_MAX_ACTIVE_LEVELS=2 %shares %t
#define KERNEL_ONLY
#include "product.c"
#include "support.h"
#include <omp.h>
#include <pthread.h>

enum { CALLERS = 3 };
static volatile long n = 130;
static double *input, *results[CALLERS];

static void *multiply(void *result) {
  kernel(n, result, (void *)input, (void *)input);
  return NULL;
}

// One member of the team stays out, so a barrier that waited for the whole team would hang.
static void region(void *unused) {
  if (omp_get_thread_num() > 0)
    multiply(results[omp_get_thread_num()]);
}

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);

int main(void) {
  pthread_t threads[CALLERS];
  input = doubles(n * n);
  for (int i = 0; i < CALLERS; i++)
    results[i] = doubles(n * n);
  for (int i = 0; i < CALLERS; i++)
    pthread_create(&threads[i], NULL, multiply, results[i]);
  for (int i = 0; i < CALLERS; i++)
    pthread_join(threads[i], NULL);
#ifdef _OPENMP
#pragma omp parallel num_threads(CALLERS)
  region(NULL);
#else
  GOMP_parallel(region, NULL, CALLERS, 0);
#endif
  for (int i = 0; i < CALLERS; i++)
    SHOW(results[i], n * n);
}
