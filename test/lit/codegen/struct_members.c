// Arrays inside a struct share its base. Their ranges are in bytes, whatever their types.
//
// RUN: %plain-clang -O2 %s -fno-strict-aliasing -o %t.plain
// RUN: %stressed %clang -O2 %s -fno-strict-aliasing -o %t
// RUN: %agrees %t 0 | FileCheck %s --implicit-check-not=failed
// RUN: %fails %t 1 | count 2
#include "support.h"

struct Shorts {
  short a[2];
  long pad[2];
  short b[1024];
};

struct Mixed {
  short a[2];
  long pad[2];
  double b[1024];
};

// CHECK: kernel_shorts {{.*}} passed
KERNEL void kernel_shorts(int n, short *e, struct Shorts *s) {
  for (int i = 0; i < n; i++)
    e[i] = s->a[i] + s->b[i];
}

// CHECK: kernel_mixed {{.*}} passed
KERNEL void kernel_mixed(int n, short *e, struct Mixed *s) {
  for (int i = 0; i < n; i++)
    e[i] = s->a[i] + s->b[i];
}

int main(int argc, char **argv) {
  struct Shorts *shorts = (void *)ints(sizeof *shorts, 1 << 20);
  struct Mixed *mixed = (void *)doubles(sizeof *mixed);
  // The results go right after the last element that is read, or overlap it by one short.
  volatile int n = 2;
  kernel_shorts(n, (short *)&shorts->b[2] - ARG(1), shorts);
  kernel_mixed(n, (short *)&mixed->b[2] - ARG(1), mixed);
  SHOW(shorts, 1);
  SHOW(mixed, 1);
}
