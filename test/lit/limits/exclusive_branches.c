// A region's budget grows with the statements that can run together, and not with their alternatives.
//
// RUN: env LORY_LOG=debug %clang -O2 -c %s -o %t.o 2>&1 | FileCheck %s
// CHECK: together {{.*}} Lory dependences took {{[0-9]+}} isl operations of 450000
// CHECK: exclusive {{.*}} Lory dependences took {{[0-9]+}} isl operations of 350000

#define STEP(k) a[k][j][i] += b[i][j] * (k + 2);
#define ROW(k) for (long j = 0; j < n; j++) { STEP(k) STEP(k + 1) STEP(k + 2) STEP(k + 3) STEP(k + 4) }
#define NEST(first, second) for (long i = 0; i < n; i++) { if (first) ROW(0) if (second) ROW(5) }

void together(long n, long mode, double a[restrict][n][n], double b[restrict][n]) { NEST(i > mode, i > 2 * mode) }

void exclusive(long n, long mode, double a[restrict][n][n], double b[restrict][n]) { NEST(mode == 1, mode == 2) }
