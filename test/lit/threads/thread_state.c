// What belongs to the calling thread: its thread-local arrays, its rounding mode and its errno.
// Static scheduling makes sure that the other threads get a part.
//
// DEFINE: %{build} = %threaded %clang -O2 %s -lm -o %t -mllvm -lory-scheduling=static
// RUN: %plain-clang -O2 %s -lm -o %t.plain
// RUN: %{build} %gomp
// RUN: %passes %t 600 | FileCheck %s
// RUN: %{build} -mllvm -lory-omp-backend=LLVM -fopenmp
// RUN: %passes %t 600 | FileCheck %s
#include "support.h"
#include <errno.h>
#include <fenv.h>
#include <math.h>

enum { LARGEST = 600 };
_Thread_local double own[LARGEST][LARGEST];

#define NEST                   \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++)

// CHECK: kernel_thread_local {{.*}}, parallel
KERNEL void kernel_thread_local(long n, double a[n][n]) { NEST own[i][j] += a[j][i]; }

// CHECK: kernel_rounded {{.*}}, parallel
KERNEL void kernel_rounded(long n, double a[n][n]) { NEST a[i][j] /= 3; }

// It may stay on one thread.
// CHECK: kernel_errno {{.*}} passed
KERNEL void kernel_errno(long n, double a[n][n]) { NEST a[i][j] = sqrt(a[i][j]); }

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  // This starts the runtime's threads, in the default mode.
  kernel_thread_local(n, (void *)a);
  SHOW(own, LARGEST);

  static const int modes[] = {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
  for (int i = 0; i < 3; i++) {
    fesetround(modes[i]);
    kernel_rounded(n, (void *)a);
    SHOW(a, n * n);
  }

  #ifdef __x86_64__
  // Flush to zero, which is no part of the rounding mode.
  for (long i = 0; i < n * n; i++)
    ((volatile double *)a)[i] = 3e-308;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8000);
  kernel_rounded(n, (void *)a);
  SHOW(a, n * n);
#endif

  for (int fails = 0; fails < 2; fails++) {
    a[n * n - 1] = fails ? -1 : 1;
    errno = EINTR;
    kernel_errno(n, (void *)a);
    printf("errno %d\n", errno);
  }
  SHOW(a, n * n);
}
