// A store that truncates, with one active lane, writes that element alone. With AVX-512, LLVM 22 gets
// this wrong if it can see that the mask is a constant. Without a heap, the sums stay in vectors.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 -fno-builtin-malloc -march=native %s -o %t
// RUN: %passes %t | count 2
//
// This holds also where the machine cannot run AVX-512.
// RUN: %forced %clang -O2 -fno-builtin-malloc -march=znver4 -S -emit-llvm %s -o - \
// RUN:   | FileCheck %s --implicit-check-not='masked.store{{.*}} <i1 true'
// CHECK: call void @llvm.masked.store.v16i8
// CHECK: call void @llvm.masked.store.v16i16
#include "support.h"

// Whole vectors leave one column over.
enum { ROWS = 4000, STRIDE = 80, COLUMNS = 17 };

#define RUNNING_SUMS(name, Narrow)                                                       \
  KERNEL void name(Narrow to[restrict][STRIDE], const uint32_t from[restrict][STRIDE]) { \
    for (long j = 0; j < COLUMNS; j++) {                                                 \
      uint32_t sum = 0;                                                                  \
      for (long i = 0; i < ROWS; i++)                                                    \
        to[i][j] = sum = sum * 77 + from[i][j];                                          \
    }                                                                                    \
  }

RUNNING_SUMS(kernel_bytes, uint8_t)
RUNNING_SUMS(kernel_shorts, uint16_t)

int main(void) {
  int *from = ints(ROWS * STRIDE, 1 << 20), *to = ints(ROWS * STRIDE, 1 << 20);
  kernel_bytes((void *)to, (void *)from);
  SHOW(to, ROWS * STRIDE);
  kernel_shorts((void *)to, (void *)from);
  SHOW(to, ROWS * STRIDE);
}
