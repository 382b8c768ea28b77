// What a real-time function calls gets no malloc, which RealtimeSanitizer would stop.
//
// REQUIRES: llvm22
// RUN: %plain-clangxx -O2 -fsanitize=realtime %s -o %t.plain
// RUN: %forced %clangxx -O2 -fsanitize=realtime -c %s -o %t.o -mllvm -lory-vectorize-bodies=false -Rpass-missed=lory 2>&1 | FileCheck %s
// RUN: %plain-clangxx -fsanitize=realtime %t.o -o %t
// RUN: %t > %t.actual && %t.plain | diff - %t.actual
#include "support.h"

KERNEL void kernel(long n, double **to, double **from) {
  // CHECK: :[[@LINE+1]]:{{.*}}it would need malloc
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      to[i][j] += from[i][j];
}

KERNEL void callback(long n, double **to, double **from) noexcept [[clang::nonblocking]] { kernel(n, to, from); }

int main(int argc, char **) {
  double *to[64], *from[64];
  for (int i = 0; i < 64; i++)
    to[i] = doubles(64), from[i] = doubles(64);
  callback(63 + argc, to, from);
  SHOW(to[9], 64);
}
