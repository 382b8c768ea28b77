// GVN carries flow[x] from one iteration to the next, and LICM loads the first, which nothing writes, before the time loop.
// The steps are still tiled.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -o %t -Rpass=lory 2>&1 | FileCheck %s && %passes %t
#include "support.h"

enum { CELLS = 2200000 };
double flow[CELLS + 1], level[CELLS + 1];

KERNEL void kernel(void) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed, tiled
  for (int t = 0; t < 21; t++) {
    for (int x = 1; x < CELLS; x++) flow[x] += 0.3 * (level[x - 1] - level[x]);
    for (int x = 0; x < CELLS; x++) level[x] += 0.6 * (flow[x] - flow[x + 1]);
  }
}

int main(void) {
  for (int x = 0; x <= CELLS; x++) flow[x] = 1 + x % 7, level[x] = x % 31;
  kernel();
  SHOW(flow, CELLS + 1);
  SHOW(level, CELLS + 1);
}
