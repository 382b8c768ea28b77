// A nest that cannot repay its search gets none, and its neighbours that only look alike do.
//
// RUN: %clang -O2 -fno-unroll-loops -c %s -o %t.o -Rpass=lory -Rpass-missed=lory 2>&1 | FileCheck %s
// RUN: env LORY_LOG=lory::budget=debug %clang -O2 -fno-unroll-loops -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PHASES --implicit-check-not=dismissed_
// PHASES: searched_{{.*}} Lory scheduling

void dismissed_small(double a[restrict][20], double b[restrict][20]) {
  // CHECK: :[[@LINE+1]]:{{.*}} too small to repay a run-time check
  for (int x = 0; x < 20; x++)
    for (int y = 0; y < 20; y++)
      a[y][x] += b[y][x];
}

void dismissed_wall(long n, long deep, double a[][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} only copies cells across the border
  for (long x = 0; x < n; x++)
    for (long d = 0; d < deep; d++)
      a[deep - 1 - d][x] = -a[deep + d][x];
}

void searched_shift(long n, double a[][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} interchanged
  for (long x = 0; x < n; x++)
    for (long y = 0; y < n - 1; y++)
      a[y][x] = -a[y + 1][x];
}

void searched_flip(long n, double a[restrict][n], double b[restrict][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} interchanged
  for (long x = 0; x < n; x++)
    for (long y = 0; y < n; y++)
      a[y][x] = b[n - 1 - y][x];
}
