// When the assertion fires, memory is as the source left it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 400
// RUN: %fails %t 399
// RUN: %fails %t 150
// RUN: FileCheck %s --check-prefix=OUTPUT < %t.actual
// OUTPUT: aborted
#include "support.h"
#include <assert.h>
#include <signal.h>

KERNEL void kernel(long n, long size, double *a) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}no bounds check or assertion fails
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      assert(i * n + j < size);
      a[i * n + j] += j;
    }
}

static double *a;

static void on_abort(int signal) {
  puts("aborted");
  SHOW(a, 400);
  _Exit(3);
}

int main(int argc, char **argv) {
  signal(SIGABRT, on_abort);
  a = doubles(400);
  kernel(20, ARG(1), a);
  SHOW(a, 400);
}
