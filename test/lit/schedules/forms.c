// A script is refused where code cannot be made for it, though no dependence is in the way.
//
// DEFINE: %{edit} = sh %S/Inputs/edit.sh %t.written
// DEFINE: %{refused} = >%t.bad && env 'LORY_OPTIONS=-lory-schedules=%t.bad -lory-parallel' not %clang -O3 -c %s -o %t.o 2>&1 | grep -F
// DEFINE: %{kernel} = 'kernel S0 rows i0 by 2 columns i1 by 4 lanes 2 blocks 8 8 depth i2'
// RUN: rm -f %t.written && env LORY_OPTIONS=-lory-write-schedules=%t.written %clang -O3 -c %s -o %t.o
// RUN: %{edit} sets_errno 'vectorize S0.i1 by 4' %{refused} ':3: S0 has no vector form'
// RUN: %{edit} calls 'parallelize S0.i0' %{refused} ':3: S0 makes a call that must stay on its thread'
// RUN: %{edit} divides %{kernel} %{refused} ':3: S0 has a guard or may trap'
// RUN: %{edit} streams %{kernel} %{refused} ':3: S0 reads an array that is not affine, or that moves along rows, columns and depth'
// RUN: %{edit} streams 'vectorize S0.i0 by 2' 'vectorize S0.i1 by 2' %{refused} ':4: vectorized loops cannot nest'
// RUN: %{edit} streams 'unroll S0.i0 by 2' 'tile S0 inside i0 along i1 by 2' %{refused} ':4: tiles, kernels and threads cannot lie in'

__attribute__((const, nothrow)) double shade(double);

void calls(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = shade(a[i][j]);
}

void sets_errno(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] = __builtin_log(a[i][j]);
}

void divides(long n, int c[restrict][n], int a[n][n], int b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] / b[k][j];
}

void streams(long n, double c[restrict][n], double a[n][n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][j][k];
}
