// A search that runs out of moves says so.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=znver3 -S %s -o %t.s -Rpass-missed=lory 2>&1 | FileCheck %s
// CHECK: the best order that the search found within its budget has a predicted speedup
#define FOR(i) for (long i = 0; i < n; i++)

void scale(long n, double a[restrict][n][n][n][n][n], const double *restrict b) {
  FOR(i) FOR(j) FOR(k) FOR(l) FOR(m) FOR(x)
    a[i][j][k][l][m][x] *= b[x];
}
