// A file can declare arrays. The region is in a loop, where a heap array must neither leak nor be used once freed.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %export %asan

// USE-EDIT: MemRef_b[i1, i0] => Turned[i0, i1]
// USE-STATEMENT: {"name": "CopyStmt", "domain": "[n] -> { CopyStmt[i, j] : 0 <= i, j < n }", \
//   "schedule": "{ CopyStmt[i, j] -> [-1, i, 0, j, 0] }", "accesses": [ \
//   {"kind": "read", "relation": "{ CopyStmt[i, j] -> MemRef_b[i, j] }"}, \
//   {"kind": "write", "relation": "{ CopyStmt[i, j] -> Turned[j, i] }"}]}
// SMALL-EDIT: "context": "{{[^"]*}}" => "context": "[n] -> { : n <= 30 }"

// RUN: %edit USE HEAP && %import %asan && %passes %t 17
// RUN: %import %asan -S -emit-llvm && FileCheck %s --check-prefix=HEAP -DSIZE=i64 < %t
// HEAP-ARRAY: {"name": "Turned", "sizes": ["n", "n + 1"], "type": "double", "allocation": "heap"}
// HEAP-LABEL: define {{.*}}@kernel.lory(
// HEAP: [[BLOCK:%.*]] = {{.*}}call {{.*}}@malloc([[SIZE]] {{.*}}%
// HEAP: call void @free(ptr {{.*}}[[BLOCK]])
// HEAP: {{^}}}

// An array that is asked for on the stack is there only if the frame stays under a page.
// RUN: %edit USE TINY FRAME && %import %asan && %passes %t 15 && %fails %t 16
// RUN: %import -DKERNEL_ONLY -S -emit-llvm && not grep 'call.*@malloc' %t
// TINY-EDIT: "context": "{{[^"]*}}" => "context": "[n] -> { : n <= 15 }"
// FRAME-ARRAY: {"name": "Turned", "sizes": ["15", 15], "type": "double"}
// RUN: %edit USE SMALL STACK && %import %asan && %passes %t 30 && %fails %t 31
// RUN: %import -DKERNEL_ONLY -S -emit-llvm && grep 'call.*@malloc' %t
// STACK-ARRAY: {"name": "Turned", "sizes": ["30", 30], "type": "double"}

// Threads and vectors reach both kinds.
// DEFINE: %{shared} = %asan -mllvm -lory-import-optimize -mllvm -lory-parallel -mllvm -lory-parallel-force %gomp
// RUN: %import %{shared} && %shares %t 30
// RUN: %edit USE HEAP && %import %{shared} && %shares %t 77

// The allocation fails.
// RUN: %edit USE HUGE && %import %asan && %fails %t 17
// HUGE-ARRAY: {"name": "Turned", "sizes": ["n + 100000000", "n + 100000000"], "type": "double", "allocation": "heap"}

// The size overflows, at run time or for certain. In 64 bits, the first would be zero.
// RUN: %edit USE WRAPS && %import %asan && %fails %t 16
// WRAPS-ARRAY: {"name": "Turned", "sizes": ["n + 4294967280", "n + 4294967280"], "type": "double", "allocation": "heap"}
// RUN: %edit USE SMALL NEVER && %import %asan && %fails %t 17
// NEVER-ARRAY: {"name": "Turned", "sizes": ["4294967296", "4294967296"], "type": "double", "allocation": "heap"}

// RUN: %edit USE HEAP LATE && %import %asan -Wno-error 2>&1 | FileCheck %s --check-prefix=LATE
// LATE-EDIT: [-1, i, 0, j, 0] => [1, i, 0, j, 0]
// LATE: warning: lory: {{.*}}: an element of Turned is read before it is written, by Stmt0[

// RUN: %export --target=i686-linux-gnu -msse2 -DKERNEL_ONLY
// RUN: %edit USE HEAP && %import --target=i686-linux-gnu -msse2 -DKERNEL_ONLY -S -emit-llvm
// RUN: FileCheck %s --check-prefix=HEAP -DSIZE=i32 < %t
void show(double *values, long count);

__attribute__((noinline)) void kernel(long n, double a[n][n], double b[n][n]) {
#pragma nounroll
  for (int round = 0; round < 4; round++) {
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i][j] += b[j][i];
    show(a[0], n * n);
  }
}

#ifndef KERNEL_ONLY
#include "support.h"

KERNEL void show(double *values, long count) { SHOW(values, count); }

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n);
  kernel(n, (void *)a, (void *)b);
  free(a);
  free(b);
}
#endif
