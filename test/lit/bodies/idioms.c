// Each kind of body gets its vector form by default, and gives the same bits at each length. The check fails where
// arrays overlap.
//
// DEFINE: %{flags} = -O3 -march=x86-64-v3 -gline-tables-only %s -lm
// DEFINE: %{run} = env 'EMULATOR=qemu-x86_64 -cpu max'
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %traced %clang %{flags} -o %t -Rpass=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: %{run} %passes %t 203 | grep ', body$' | count 11
// RUN: %{run} %agrees %t 64 && %{run} %agrees %t 37
// RUN: %{run} %agrees %t 203 overlapping | FileCheck %s --check-prefix=OVERLAP
// OVERLAP-DAG: kernel_sum {{.*}} check failed
// OVERLAP-DAG: kernel_table {{.*}} check failed
// OVERLAP-DAG: kernel_scratch {{.*}} check failed
//
// The masks of AVX-512 and the vectors of NEON are valid IR.
// RUN: %forced %clang -O3 -march=x86-64-v4 -mprefer-vector-width=512 -c %s -o %t.o -mllvm -lory-bodies-first \
// RUN:   -mllvm -lory-codegen-verify -Rpass=lory 2>&1 | grep 'remark: body vectorized' | count 11
#include "../Inputs/support.h"
#include <errno.h>
#include <math.h>

KERNEL double kernel_sum(long n, double *y, const double *x) {
  double sum = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} a recurrence in order
  for (long i = 0; i < n; i++)
    y[i] = x[i] / (x[i + 1] + 2) / (x[i] + 3), sum += y[i];
  return sum;
}

int columns;
KERNEL void kernel_call(double *y, const double *x) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} calls lane by lane
  for (int i = 0; i < columns; i++)
    y[i] = pow(x[i] / (x[i] + 1) - 0.02, 1.5) / (x[i] + 2) / (x[i] + 3) / (x[i] + 4) / (x[i] + 5);
}

KERNEL long kernel_extreme(long n, const double *x, double *least) {
  long at = -1;
  double best = *least;
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} an exact minimum or maximum
  for (long i = 0; i < n; i++) {
    double value = x[i] / 3;
    if (value <= best)
      best = value, at = i;
  }
  *least = best;
  return at;
}

KERNEL void kernel_borders(int n, double *y, const double *x) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} borders apart
  for (int i = 0; i < n; i++)
    y[i] = x[i > 1 ? i - 2 : 0] + x[(i + 1) % n] * x[i == n - 1 ? i : i + 1];
}

KERNEL void kernel_choice(long n, double *y, const double *x, const double *wind) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} both choices of a subscript loaded
  for (long i = 1; i < n - 1; i++)
    y[i] = x[wind[i] > 0.5 ? i - 1 : i + 1] / wind[i] / (x[i] + 1);
}

KERNEL void kernel_table(long n, double *y, const double *x, const int *index) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} updates in order, indices from data
  for (long i = 0; i < n; i++)
    y[index[i]] += x[index[i + 1]] / (x[i] + 1) / (x[i] + 2);
}

struct cell {
  double a, b, c, d, e;
};
KERNEL void kernel_fields(long n, struct cell *to, const struct cell *from) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} structures transposed
  for (long i = 0; i < n; i++) {
    struct cell c = from[i];
    if (c.e > 0.1)
      to[i].a = c.a / c.e / (c.b + 1), to[i].b = c.b / c.e / (c.c + 1), to[i].c = (c.c / c.e - c.a) / (c.d + 1) / c.a;
  }
}

KERNEL void kernel_escape(long n, double *y, const double *x) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} inner loops under masks
  for (long i = 0; i < n; i++) {
    double z = x[i];
    int steps = 0;
    for (; steps < n && z < 4; steps++)
      z = z * z * 0.5 + x[i];
    y[i] = z + steps;
  }
}

KERNEL void kernel_rows(long n, double *y, const double *x, const int *first, const int *index) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} inner loops in lockstep
  for (long row = 0; row < n; row++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (int p = first[row]; p < first[row] + first[row + 1]; p++)
        sum += x[index[p] * n + j];
      y[row * n + j] = sum;
    }
}

KERNEL void kernel_scratch(long n, double *y, const double *x, double *work) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} scratch arrays copied for each lane
  for (long i = 0; i < n; i++) {
    for (long k = 1; k < n; k++)
      work[k] = x[k * n + i] / (2 + work[k - 1]);
    double below = 1;
    for (long k = n - 1; k > 0; k--)
      below = y[k * n + i] = work[k] * below + y[k * n + i];
  }
}

// Not static, so LLVM keeps the calls.
void transform(const double in[8], double out[8]) {
  for (int k = 0; k < 8; k++)
    out[k] = in[k] * in[(k + 1) % 8] - in[(k + 2) % 8] * in[(k + 3) % 8] + in[(k + 5) % 8] / (in[(k + 6) % 8] + 2);
}

KERNEL void kernel_elements(long n, double *y, const double *x, const int *index) {
  // CHECK: :[[@LINE+1]]:{{.*}} body vectorized {{.*}} indices from data
  for (long e = 0; e < n; e++) {
    double corners[8], once[8], twice[8];
    for (int k = 0; k < 8; k++)
      corners[k] = x[index[8 * e + k]];
    transform(corners, once), transform(once, twice);
    y[e] = twice[0] + twice[3] + twice[6];
  }
}

SUPPORT void run(long n, int overlaps) {
  long cells = n * n + 8 * n;
  double *x = doubles(cells), *y = overlaps ? x + 1 : doubles(cells), *work = overlaps ? x + 2 : doubles(n);
  double *ties = doubles(n), results[4] = {0, 1};
  int *index = ints(cells, n), *first = ints(n + 1, 8);
  ties[n / 4] = -0.0, ties[n / 3] = NAN, ties[n / 2] = 0.0;
  columns = n, errno = 0;
  results[0] = kernel_sum(n, y, x), SHOW(y, n);
  kernel_call(y, x), results[2] = errno, SHOW(y, n);
  results[3] = kernel_extreme(n, ties, results + 1), SHOW(results, 4);
  fill(x, cells);
  kernel_borders(n, y, x), SHOW(y, n);
  kernel_choice(n, y, x, x + n), SHOW(y, n);
  kernel_table(n, y, x, index), SHOW(y, n);
  kernel_fields(n, (struct cell *)y, (struct cell *)x), SHOW(y, 5 * n);
  kernel_escape(n, y, x), SHOW(y, n);
  kernel_rows(n, y, x, first, index), SHOW(y, n * n);
  fill(x, cells);
  kernel_scratch(n, y, x, work), SHOW(y, n * n), SHOW(work, n);
  kernel_elements(n, y, x, index), SHOW(y, n);
}

SUPPORT int start(int argc, char **argv) { return run(ARG(1), argc > 2), 0; }
int main(int argc, char **argv) { return start(argc, argv); }
