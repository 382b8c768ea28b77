// Where malloc may be missing or harmful, a register kernel has a small panel in its frame, and no threads.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{case} =
// DEFINE: %{lacks-heap} = %traced %clang -O2 %{case} -mllvm -lory-parallel -c %s -o %t.o -Rpass=lory 2>&1 \
// DEFINE:   | FileCheck %s --implicit-check-not=parallelized \
// DEFINE:   && llvm-nm --undefined-only %t.o | not grep -E 'malloc|free|errno|GOMP' \
// DEFINE:   && %plain-clang -no-pie %t.o -o %t && %passes %t
// CHECK: register-tiled
//
// REDEFINE: %{case} = -DSTATIC_FREE
// RUN: %{lacks-heap}
// REDEFINE: %{case} = -DALLOCATOR
// RUN: %{lacks-heap}
// REDEFINE: %{case} = -DSIGNAL_HANDLER
// RUN: %{lacks-heap}
// REDEFINE: %{case} = -mno-red-zone
// RUN: %{lacks-heap}
//
// RUN: %traced %clang -O2 -fno-builtin-malloc -c %s -o %t.o -Rpass=lory 2>&1 | FileCheck %s
// RUN: llvm-nm --undefined-only %t.o | not grep -E 'malloc|free|errno'
// RUN: %plain-clang %t.o -o %t && %passes %t
//
// RUN: %clang -O2 -c %s -o %t.o
// RUN: llvm-nm --undefined-only %t.o | grep malloc
#define KERNEL_ONLY
#include "product.c"
#include <signal.h>
#include <stdio.h>

enum { N = 100 };
static double a[N][N], c[N][N];
static volatile long n = N;

static void compute(int signal_number) { kernel(n, (void *)c, (void *)a, (void *)a); }

#ifdef STATIC_FREE
__attribute__((used)) static void free(int *handle) { *handle = -1; }
#endif

#ifdef ALLOCATOR
void free(void *block) {}
#endif

__attribute__((optnone)) int main(void) {
  for (int i = 0; i < N * N; i++)
    a[i / N][i % N] = i % 13 / 7.0;
#ifdef SIGNAL_HANDLER
  signal(SIGUSR1, compute);
  raise(SIGUSR1);
#else
  compute(0);
#endif
  double sum = 0;
  for (int i = 0; i < N * N; i++)
    sum = sum / 2 + c[i / N][i % N];
  printf("%a\n", sum);
}
