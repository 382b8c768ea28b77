// A worker's call has a location even where the region's first branch has none. An LTO link aborts otherwise.
//
// RUN: %threaded %clang -O3 -g -fverify-intermediate-code -S -emit-llvm %s -o - | FileCheck %s
// CHECK: call void @{{.*}}worker{{.*}} !dbg
void guarded(long n, unsigned a[n][n], unsigned b[n][n], unsigned c[n][n]) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      if (a[i][i])
        for (long j = 0; j < n; j++)
          c[i][j] += a[i][i] * b[k][j];
}
