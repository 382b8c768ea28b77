// Where unrolling makes its factors constant, LLVM folds llvm.fmuladd with another rounding than the machine's.
//
// DEFINE: %{cpu} =
// DEFINE: %{check} = %plain-clang -O3 -march=%{cpu} %s -o %t.plain \
// DEFINE:   && %forced %clang -O3 -march=%{cpu} %s -o %t -Rpass-missed=lory 2>&1 \
// DEFINE:      | FileCheck %s --check-prefixes=CHECK,%{cpu} \
// DEFINE:   && env 'EMULATOR=qemu-x86_64 -cpu max' %passes %t | grep -c kernel_exact
// REDEFINE: %{cpu} = haswell
// RUN: %{check}
// REDEFINE: %{cpu} = core2
// RUN: %{check}
#include "support.h"

enum { N = 203 };
static double u[N][N];

// Without FMA, the product is rounded either way.
KERNEL void kernel_factors(double x0) {
  // core2-NOT: at line [[@LINE+4]] is rounded
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++)
      // haswell: the product at line [[@LINE+1]] is rounded {{.*}} makes its factors constant
      u[i][j] *= x0 + i * 0.013;
}

KERNEL void kernel_all_operands(void) {
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++)
      // CHECK: :[[@LINE-2]]:3: {{.*}} is rounded {{.*}} makes its factors constant
      u[i][j] *= (-2.6 + i * 0.013) * (-2.6 + j * 0.013);
}

KERNEL void kernel_exact(double x0) {
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++)
      u[i][j] *= (x0 + i * 0.375) * (0.1 + j * 3.0);
}

int main(void) {
  volatile double x0 = -2.6;
  fill(&u[0][0], N * N);
  kernel_factors(x0);
  kernel_all_operands();
  kernel_exact(x0);
  SHOW(u, N);
}
