// However large the register tile that is asked for, its buffers fit in 29 KiB of stack.
//
// RUN: %forced %clang -O2 -march=znver5 -mllvm -lory-register-tile-sizes=16,8 -S -emit-llvm %s -o - \
// RUN:   | grep -o 'alloca \[[0-9]* x i8' | tr -dc '0-9\n' | awk '$1 > 29 * 1024 { bad = 1 } END { exit bad || NR != 1 }'

void kernel(long n, double a[n][n], double b[n][n], double c[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
