// With AVX-512, LLVM 22 writes too many bytes for a store that truncates if it can see that one lane alone is on. So the
// mask of a narrow store is hidden from it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 -march=native -mllvm -lory-bodies-first %s -o %t
// RUN: %agrees %t | grep 'check passed, depth 1, body'
//
// This holds also where the machine cannot run AVX-512.
// RUN: %forced %clang -O2 -march=znver4 -mllvm -lory-bodies-first -S -emit-llvm %s -o - | FileCheck %s
// CHECK: call i64 asm ""
// CHECK: call void @llvm.masked.store.v{{[0-9]+}}i8
#include "support.h"

KERNEL void kernel(long n, uint8_t *restrict to, const uint32_t *restrict from) {
  for (long i = 0; i < n; i++)
    if (from[i] % 16 == 0)
      to[i] = from[i] * 77 >> 5;
}

SUPPORT int start(long n) {
  int *to = ints(n, 1 << 20);
  kernel(n, (void *)to, (void *)ints(n, 1 << 20));
  SHOW(to, n);
  return 0;
}

int main(void) { return start(1003); }
