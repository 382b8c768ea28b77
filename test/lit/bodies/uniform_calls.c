// A call of libm that is the same in each iteration is made once for all lanes. errno ends as in the source, whichever
// calls fail.
//
// DEFINE: %{flags} = -O3 -march=x86-64-v3 -gline-tables-only %s -lm
// DEFINE: %{run} = env 'EMULATOR=qemu-x86_64 -cpu max'
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %traced %clang %{flags} -o %t -Rpass=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: %{run} %agrees %t 129 | grep ', body$' | count 3
// RUN: %{run} %agrees %t 67 && %{run} %agrees %t 17
#include "../Inputs/support.h"
#include <errno.h>
#include <math.h>

KERNEL void kernel_decay(long n, double *y, const double *x, double rate, double steps) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} one call for all lanes
  for (long i = 0; i < n; i++)
    y[i] = x[i] / (1 - pow(rate, steps)) / (sqrt(x[i]) + 1);
}

KERNEL void kernel_turn(long n, double *y, const double *x, double rate, double angle) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} one call for all lanes
  for (long i = 0; i < n; i++)
    y[i] = x[i] * exp(rate) + y[i] * asin(angle);
}

KERNEL void kernel_in_memory(long n, double *y, double *z, const double *x, const double *rate) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} one call for all lanes
  for (long i = 0; i < n; i++)
    y[i] = x[i] / (x[i] + 3), z[i] = pow(*rate, 1e6) + sqrt(x[i]);
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *x = doubles(n), *y = doubles(n);
  // A range error in each iteration or in none, and a domain error in one.
  for (long negative = -1; negative < n; negative++)
    for (int underflows = 0; underflows < 2; underflows++) {
      for (long i = 0; i < n; i++)
        x[i] = i == negative ? -1 : i + 1;
      errno = 0;
      kernel_decay(n, y, x, 0.5, underflows ? 1e6 : 3);
      printf("%d", errno);
    }
  for (int faults = 3; faults >= 0; faults--) {
    x[n - 1] = 1, errno = 0;
    kernel_decay(n, y, x, 0.5, 3);
    kernel_turn(n, y, x, faults & 1 ? -1e6 : 1, faults & 2 ? 2 : 0.5);
    printf("%d", errno);
  }
  // The last iteration overwrites the argument, and so does not fail.
  double *z = doubles(n), rate = 0.5;
  kernel_in_memory(n, y, z, x, &rate);
  x[n - 3] = -1, x[n - 1] = 1e300, y[n - 1] = 0.5, errno = 0;
  kernel_in_memory(n, y, z, x, &y[n - 1]);
  printf("%d", errno);
  x[n - 3] = 1;
  SHOW(y, n);
}
