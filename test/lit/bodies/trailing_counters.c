// Where a loop tests `i + 1 < n`, LLVM counts with `i + 1` and carries `i` one iteration behind. It is still a counter,
// whichever way the two starts are written, so the accesses are dense.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -mllvm -lory-bodies-first -Rpass=lory -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='indices from data' --implicit-check-not='updates in order'
// CHECK-COUNT-4: remark: body vectorized
// RUN: %agrees %t 5 301 | grep "check passed.* body" | count 4
#include "../Inputs/support.h"
#include <stddef.h>

#define SMOOTH(name, first)                                                    \
  KERNEL void name(size_t from, size_t to, double *x) {                        \
    for (size_t i = first; i + 1 < to; i++)                                    \
      x[i] = (x[i] + x[i + 1]) / 3;                                            \
  }

SMOOTH(kernel_constant, 1)
SMOOTH(kernel_variable, from)
SMOOTH(kernel_after, from + 1)
SMOOTH(kernel_before, from - 1)

int main(int argc, char **argv) {
  long from = ARG(1), to = ARG(2);
  double *x = doubles(to);
  kernel_constant(from, to, x);
  kernel_variable(from, to, x);
  kernel_after(from, to, x);
  kernel_before(from, to, x);
  SHOW(x, to);
}
