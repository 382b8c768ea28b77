// A nest beyond a limit is rejected before it costs anything, and the remark gives the limit.
//
// RUN: %clang -O2 -c %s -o %t.o -Rpass-missed=lory -mllvm -lory-isl-budget=1 2>&1 | FileCheck %s
#define LOOP(i) for (long i = 0; i < n; i++)

void thirteen_deep(long n, double *x) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: it has more than {{[0-9]+}} nested loops
  LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(f) LOOP(g) LOOP(h) LOOP(i) LOOP(j) LOOP(k) LOOP(l) LOOP(m)
    x[m] += 1;
}
