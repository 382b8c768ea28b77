// A base pointer that is loaded in the loop is loaded once, and joins the alias check.
//
// RUN: %plain-clang -O2 %s -fno-strict-aliasing -o %t.plain
// RUN: %stressed %clang -O2 %s -fno-strict-aliasing -o %t
// RUN: %agrees %t 0 | FileCheck %s --check-prefix=PASSED --implicit-check-not=failed
// RUN: %fails %t 1
// RUN: %fails %t 2
// PASSED: check passed, depth 1
#include "support.h"

KERNEL void kernel(int n, void *c, const short *b) {
  for (int i = 0; i < n; i++)
    (*(short **)c)[i] = b[i];
}

int main(int argc, char **argv) {
  short *to = (short *)ints(128, 1 << 20), *from = (short *)ints(64, 1 << 20), *pointer = to;
  if (ARG(1) == 2) {
    // The loop overwrites the pointer with itself.
    *(short **)from = *(short **)to = to;
    kernel(100, to, from);
  } else {
    kernel(100, &pointer, ARG(1) ? to + 99 : from);
  }
  SHOW(to + 4, 124);
}
