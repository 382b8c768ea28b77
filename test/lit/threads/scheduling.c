// Each kind of scheduling runs each iteration once, on both runtimes.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{kind} =
// DEFINE: %{gnu} =
// DEFINE: %{build} = %threaded %clang -O2 %s -o %t -mllvm -lory-scheduling=%{kind}
// DEFINE: %{check} = %{build} %gomp && %shares %t 301 && %shares %t 2 \
// DEFINE:   && llvm-nm %t | grep -E '%{gnu}' \
// DEFINE:   && %{build} -mllvm -lory-omp-backend=LLVM -fopenmp && %shares %t 301 && %shares %t 2
//
// REDEFINE: %{kind} = static
// REDEFINE: %{gnu} = GOMP_parallel
// RUN: %{check}
// REDEFINE: %{kind} = static -mllvm -lory-scheduling-chunksize=3
// RUN: %{check}
// REDEFINE: %{kind} = dynamic -mllvm -lory-scheduling-chunksize=2
// REDEFINE: %{gnu} = GOMP_loop_.*dynamic
// RUN: %{check}
// REDEFINE: %{kind} = guided
// REDEFINE: %{gnu} = GOMP_loop_.*guided
// RUN: %{check}
// REDEFINE: %{kind} = runtime
// REDEFINE: %{gnu} = GOMP_loop_.*runtime
// RUN: %{check}
// RUN: env OMP_SCHEDULE=guided,5 %shares %t 301
#include "support.h"

KERNEL void kernel(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 1; j <= i; j++)
      a[i][j] += a[i][j - 1];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
