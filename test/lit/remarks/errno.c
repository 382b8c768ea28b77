// A global int may be errno, for all that LLVM knows. The remark says so, and both of its mends work.
//
// DEFINE: %{remarks} = %forced %clang -O2 -c %s -o %t.o -Rpass=lory -Rpass-missed=lory -fno-caret-diagnostics -mllvm -lory-vectorize-bodies=false
// RUN: %{remarks} -g 2>&1 | FileCheck %s
// RUN: %{remarks} 2>&1 | FileCheck %s
// RUN: %{remarks} -fno-math-errno 2>&1 | FileCheck %s --check-prefix=MENDED --implicit-check-not="not optimized"
// RUN: %{remarks} -DCOPY 2>&1 | FileCheck %s --check-prefix=MENDED --implicit-check-not="not optimized"
// MENDED-COUNT-2: remark:
#include <math.h>

#ifdef COPY
#define LOCAL(name) int copy = name, name = copy
#else
#define LOCAL(name)
#endif

int columns, first;

void as_bound(long rows, double a[][64]) {
  LOCAL(columns);
  // CHECK: :[[@LINE+2]]:3: remark: not optimized: the call to 'pow' at line [[@LINE+4]] may set errno,
  // CHECK-SAME: apart from 'columns'; compile with -fno-math-errno, or copy it to a local variable before the nest
  for (long i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      a[i][j] = pow(a[i][j], 1.4);
}

void as_data(long rows, double a[][64]) {
  LOCAL(first);
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the call to 'pow' at line [[@LINE+3]] may set errno, {{.*}} 'first';
  for (long i = 0; i < rows; i++)
    for (int j = 0; j < 64; j++)
      a[i][j] = pow(a[i][j], first);
}
