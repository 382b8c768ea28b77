// A changed access is generated from its new relation. Each edit has a macro that makes the same change in the
// source, for the plain build.
//
// DEFINE: %{type} = double
// DEFINE: %{case} =
// DEFINE: %{check} = %edit %{case} && %import -DT=%{type} %asan \
// DEFINE:   && %plain-clang -O2 -DT=%{type} -D%{case} %s -o %t.plain && %passes %t 7
//
// RUN: %export -DT=%{type} %asan
// REDEFINE: %{case} = CONSTANT
// RUN: %{check}
// REDEFINE: %{case} = FOLDED
// RUN: %{check}
// REDEFINE: %{case} = OTHER
// RUN: %{check}
// REDEFINE: %{case} = PARTIAL
// RUN: %{check}
// REDEFINE: %{case} = TARGET
// RUN: %{check}
//
// REDEFINE: %{type} = int
// RUN: %export -DT=%{type} %asan
// RUN: %{check}
// REDEFINE: %{case} = CONSTANT
// RUN: %{check}
// REDEFINE: %{case} = FOLDED
// RUN: %{check}
// REDEFINE: %{case} = OTHER
// RUN: %{check}
// REDEFINE: %{case} = PARTIAL
// RUN: %{check}
#include "support.h"

enum { WIDTH = 20 };

#if defined CONSTANT
// CONSTANT-EDIT: MemRef_a[i0, i1] => MemRef_a[2, 3]
#define READ a[2][3]
#elif defined FOLDED
// FOLDED-EDIT: "MemRef_a", "sizes": ["*", "20"] => "MemRef_a", "sizes": ["*"]
// FOLDED-EDIT: MemRef_a[i0, i1] => MemRef_a[7i0 + 3i1]
#define READ ((T *)a)[7 * i + 3 * j]
#elif defined OTHER
// OTHER-EDIT: MemRef_a[i0, i1] => MemRef_b[i1, i0]
#define READ b[j][i]
#else
#define READ a[i][j]
#endif

#if defined PARTIAL
// PARTIAL-EDIT: MemRef_c[i0, i1] => MemRef_c[i0, i1] : i1 <= i0 and i1 mod 2 = 0
#define WRITE if (j <= i && j % 2 == 0) c[i][j]
#elif defined TARGET
// TARGET-EDIT: MemRef_c[i0, i1] => MemRef_b[i1, i0 + 1]
#define WRITE b[j][i + 1]
#else
#define WRITE c[i][j]
#endif

KERNEL void kernel(long n, T c[][WIDTH], T a[][WIDTH], T b[][WIDTH]) {
#pragma nounroll
  for (int round = 0; round < 3; round++) {
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        WRITE = READ * 3 + b[i][j];
    SHOW(c, WIDTH);
    SHOW(b, WIDTH);
  }
}

int main(int argc, char **argv) {
  static T a[WIDTH][WIDTH], b[WIDTH][WIDTH], c[WIDTH][WIDTH];
  for (int i = 0; i < WIDTH * WIDTH; i++) {
    a[i / WIDTH][i % WIDTH] = (T)(next_random() % 1000) / 7;
    b[i / WIDTH][i % WIDTH] = (T)(next_random() % 1000) / 7;
  }
  kernel(ARG(1), c, a, b);
}
