// LLVM does not vectorize the loops of a kernel's edge, so the search must. A scalar edge takes 40% of LU's time.
//
// RUN: rm -f %t.written
// RUN: %clang -O2 --target=x86_64-linux-gnu -march=znver4 -c %s -o %t.o -mllvm -lory-write-schedules=%t.written
// RUN: FileCheck %s < %t.written
// CHECK: vectorize S{{[02]}}.i1 by 8
// CHECK: kernel {{.*}} lanes 8
void factorize(long n, double a[n][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < i; j++) {
      for (long k = 0; k < j; k++)
        a[i][j] -= a[i][k] * a[k][j];
      a[i][j] /= a[j][j];
    }
    for (long j = i; j < n; j++)
      for (long k = 0; k < i; k++)
        a[i][j] -= a[i][k] * a[k][j];
  }
}
