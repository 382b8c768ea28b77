// Nests that new loops would make slower keep their own, on each kind of vector unit.
//
// DEFINE: %{cpu} =
// DEFINE: %{check} = %clang -O3 --target=x86_64-linux-gnu -march=%{cpu} -S -emit-llvm %s -o %t.ll -Rpass=lory -Rpass-missed=lory 2>&1 \
// DEFINE:   | FileCheck %s --implicit-check-not='[-Rpass=lory]'
// REDEFINE: %{cpu} = x86-64
// RUN: %{check}
// REDEFINE: %{cpu} = znver3
// RUN: %{check}
// REDEFINE: %{cpu} = skylake-avx512
// RUN: %{check}

// The test lies around the innermost loop, so the source skips whole rows.
void skip_zeros(long n, long depth, double c[restrict][n], double a[restrict][n], double mask[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the best order {{.*}}short of 1.4x
  for (long i = 0; i < n; i++)
    for (long k = 0; k < depth; k++)
      if (mask[k][i] != 0)
        for (long j = 0; j <= i; j++)
          c[i][j] += a[k][i] * a[k][j];
}

// The sum's latency hides the rest of the body, which would gain nothing from vectors of its own.
double smooth_and_weigh(long n, double to[restrict][n], double from[restrict][n]) {
  double weight = 0;
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the best order {{.*}}short of 1.4x
  for (long i = 1; i < n - 1; i++)
    for (long j = 1; j < n - 1; j++) {
      to[i][j] = 4 * from[i][j] - (from[i - 1][j] + from[i + 1][j]);
      weight += to[i][j] * from[i][j];
    }
  return weight;
}
