// A loop over many rows hides its counter from LoopStrengthReduce, where the target's inline assembly can hold it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 37
// RUN: %forced %clang -O2 -DKERNEL_ONLY --target=x86_64-linux-gnu -S -emit-llvm %s -o - | grep 'call i64 asm ""'
// RUN: %forced %clang -O2 -DKERNEL_ONLY --target=riscv32 -S -emit-llvm %s -o - | FileCheck %s --implicit-check-not=' asm '
// CHECK: define {{.*}} @kernel.lory

#define FIVE(row) (a[row][j] + a[row + 1][j] + a[row + 2][j] + a[row + 3][j] + a[row + 4][j])

__attribute__((noinline)) void kernel(long n, unsigned b[restrict n][n], unsigned a[restrict n + 30][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      b[i][j] = FIVE(i) ^ FIVE(i + 5) ^ FIVE(i + 10) ^ FIVE(i + 15) ^ FIVE(i + 20) ^ FIVE(i + 25);
}

#ifndef KERNEL_ONLY
#include "support.h"

int main(int argc, char **argv) {
  long n = ARG(1);
  int *b = ints(n * n, 1000);
  kernel(n, (void *)b, (void *)ints((n + 30) * n, 1000));
  SHOW(b, n * n);
}
#endif
