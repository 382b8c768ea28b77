// With AVX2, a masked store takes many times as long as a plain one, so the main loops have none.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=x86-64-v3 -DKERNEL_ONLY -S %s -o %t.s -Rpass=lory 2>&1 | FileCheck %s
// RUN: %plain-clang -O3 -march=native %s -o %t.plain
// RUN: %forced %clang -O3 -march=native %s -o %t
// RUN: %passes %t 77 | count 2
//
// A choice between the new value and the old one is stored whole.
// RUN: FileCheck %s --check-prefix=CHOICE < %t.s
// CHOICE-LABEL: kernel_choice.lory:
// CHOICE:       vmov{{up.|dqu}} %ymm{{[0-9]+}}, {{.*}}(
// CHOICE-LABEL: .size kernel_choice.lory
__attribute__((noinline)) void kernel_choice(long n, unsigned long a[restrict][n], unsigned long b[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}vectorized 4 wide
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] = b[i][j] < a[i][j] ? b[i][j] : a[i][j];
}

// A test of the counters' parity becomes a step of two, not a mask.
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=x86-64-v3 -DKERNEL_ONLY -S -emit-llvm %s -o - \
// RUN:   -mllvm -lory-only-func=parity | not grep llvm.masked.store
__attribute__((noinline)) void kernel_parity(long steps, long n, double a[restrict][n]) {
  for (long t = 0; t < steps; t++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        if ((i + j + t) % 2 == 0)
          a[i][j] = (a[i][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i + 1][j]) / 4.1;
}

#ifndef KERNEL_ONLY
#include "support.h"

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel_choice(n, (void *)a, (void *)doubles(n * n));
  kernel_parity(5, n, (void *)a);
  SHOW(a, n * n);
}
#endif
