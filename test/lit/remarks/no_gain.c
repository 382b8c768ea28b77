// A nest that gains too little is told what limits it, in the source's names.
//
// DEFINE: %{remarks} = %clang -O3 --target=x86_64-linux-gnu -march=znver3 -S %s -o %t.s -Rpass-missed=lory -fno-caret-diagnostics -mllvm -lory-vectorize-bodies=false
// RUN: %{remarks} -g 2>&1 | FileCheck %s --implicit-check-not=remark:
//
// Without debug information, the IR's names do not stand in.
// RUN: %{remarks} -fno-discard-value-names 2>&1 | FileCheck %s --check-prefix=UNNAMED
// UNNAMED: the floating-point sum must be added in order
// UNNAMED: waits for a value from an earlier one
// UNNAMED: the subscripts of an array are read from a table
//
// The mend works, and an intrinsic has the name of its function.
// RUN: %{remarks} -g -ffast-math -Rpass=loop-vectorize 2>&1 | FileCheck %s --check-prefix=FAST --implicit-check-not=-ffast-math
//
// RUN: env LORY_OPTIONS=-lory-reschedule=false %{remarks} 2>&1 | FileCheck %s --check-prefix=UNSEARCHED
// UNSEARCHED: short of 1.4x: -lory-reschedule=false allows only the source's order
// RUN: env LORY_OPTIONS=-lory-vectorizer=none %{remarks} 2>&1 | FileCheck %s --check-prefix=UNVECTORIZED
// UNVECTORIZED: short of 1.4x: -lory-vectorizer=none allows no vectors
// RUN: env LORY_OPTIONS=-lory-tiling=false %{remarks} 2>&1 | FileCheck %s --check-prefix=UNTILED
// RUN: %{remarks} -mno-sse -DINTEGERS 2>&1 | FileCheck %s --check-prefix=SCALAR

void polynomial(long n, unsigned a[restrict][n]) {
  // SCALAR: :[[@LINE+2]]:3: remark: {{.*}}: the target has no vectors for its elements
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: it is bound by arithmetic and cached accesses, even in vectors (LLVM is expected
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      unsigned x = a[i][j];
#pragma clang loop unroll(full)
      for (int round = 0; round < 12; round++)
        x = (x ^ x >> 7) * (x + 77);
      a[i][j] = x;
    }
}

#ifndef INTEGERS
double pow(double, double);

void streams(long n, double to[restrict][n], double from[restrict][n]) {
  // CHECK: :[[@LINE+3]]:3: remark: not optimized: the best order has a predicted speedup of {{0.9[0-9]|1.0[0-9]}}x, short of 1.4x:
  // CHECK-SAME: it is bound by memory traffic, and has no reuse for tiles to gain
  // CHECK-SAME: (LLVM is expected to vectorize the inner loop) [-Rpass-missed=lory]
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[i][j] += from[i][j];
}

// Each nest of a region has its own limit.
double sums(long n, double a[restrict][n], double b[restrict][n]) {
  double total = 0;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}} for it and the nests beside it {{.*}}: it is bound by memory traffic
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      b[i][j] = 3 * a[n - 1 - i][j];
  // CHECK: :[[@LINE+2]]:3: remark: {{.*}}: the floating-point sum into 'total' must be added in order
  // CHECK-SAME: (LLVM is not expected to vectorize the inner loop); -ffast-math lets it be reordered
  for (long i = 0; i < n; i++)
    // FAST-DAG: :[[@LINE+1]]:5: remark: vectorized loop
    for (long j = 0; j < n; j++)
      total += a[i][j] * b[n - 1 - i][j];
  return total;
}

// No flag helps, though it adds.
double decays(long n, double a[restrict][n]) {
  double level = 0;
  // CHECK: :[[@LINE+2]]:3: remark: {{.*}}: each iteration of the inner loop waits for a value of 'level' from an earlier one
  // CHECK-SAME: (LLVM is not expected to vectorize the inner loop) [-Rpass-missed=lory]
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      level = 0.75 * level + a[i][j];
  return level;
}

void powers(long n, double a[restrict][n]) {
  // FAST-DAG: :[[@LINE+2]]:3: remark: {{.*}}: 'pow' has no vector form
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: 'pow' has no vector form
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = pow(a[i][j], 1.4);
}

void extended(long n, long double a[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: it computes in a type that has no vector form
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] *= a[i][j];
}

void collatz(long n, unsigned a[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: it holds a loop that ends on data
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      unsigned steps = 0;
      for (unsigned x = a[i][j]; x > 1; steps++)
        x = x % 2 ? 3 * x + 1 : x / 2;
      a[i][j] = steps;
    }
}

void gathers(long n, double to[restrict][n], const double *restrict values, int index[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: the subscripts of 'values' are read from a table or chosen by data (LLVM is expected
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[i][j] = values[index[i][j]];
}

void squares(long n, double to[restrict][n], const double *restrict values) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: the subscripts of 'values' are clamped, wrapped or otherwise not affine
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[i][j] = values[i ^ j];
}

void sweeps(long steps, long n, double *line) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: every loop carries a dependence, the inner one through 'line'
  for (long t = 0; t < steps; t++)
    for (long i = 2; i < n; i++)
      line[i] = line[n - i] / line[i - 2];
}

void mirrors(long steps, long n, double *restrict a, double *restrict b) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: it is bound by memory traffic, and dependences forbid the tiles that would save it
  for (long t = 0; t < steps; t++) {
    for (long i = 0; i < n; i++)
      a[i] += b[n - 1 - i];
    for (long i = 0; i < n; i++)
      b[i] += a[i];
  }
}

void waves(long steps, long n, float *restrict a, float *restrict b) {
  // UNTILED: :[[@LINE+1]]:3: remark: {{.*}}: it is bound by memory traffic, and none of the tiles that Lory tries saves enough
  for (long t = 0; t < steps; t++) {
    for (long i = 1; i < n; i++)
      a[i] += b[i - 1] + b[i + 1];
    for (long i = 1; i < n; i++)
      b[i] += a[i - 1] + a[i + 1];
  }
}

void overwrites(long n, short a[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: the inner loop carries a dependence through 'a'
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = a[i][n - 1 - j] + 1;
}

void triples(long n, long m, float a[restrict][3]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: the inner loop is too short, at 3 iterations
  for (long i = 1; i < n; i++)
    for (long j = 0; j < (m < 3 ? m : 3); j++)
      a[i][j] = a[i][j] / a[i - 1][2 - j];
}

void fields(float (*restrict cells)[64][7]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: the inner loop strides through 'cells'
  for (long i = 0; i < 64; i++)
    for (long j = 0; j < 64 - i % 2; j++)
      cells[i][j][0] += cells[i][j][3];
}

void skips_zeros(long n, long depth, double c[restrict][n], double a[restrict][n], double mask[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: it would gain {{[0-9.]+}}x only if its tests of data mostly held
  for (long i = 0; i < n; i++)
    for (long k = 0; k < depth; k++)
      if (mask[k][i] != 0)
        for (long j = 0; j <= i; j++)
          c[i][j] += a[k][i] * a[k][j];
}

void tiny(long n, long m, float a[restrict][4]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}: it is too small to repay a run-time check
  for (long i = 0; i < (n < 3 ? n : 3); i++)
    for (long j = 0; j < (m < 4 ? m : 4); j++)
      a[i][j] += 1;
}
#endif
