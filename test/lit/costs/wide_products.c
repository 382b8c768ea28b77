// Vectors that would gain only by a guess of the source's cache misses are not made. SSE2 multiplies 64-bit integers in
// halves, which is slower than scalar code.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -mllvm -lory-bodies-first -c %s -o %t.o -Rpass=lory 2>&1 | count 0
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=znver4 -mllvm -lory-bodies-first -c %s -o %t.o -Rpass=lory 2>&1 \
// RUN:   | grep 'body vectorized'

void kernel(int n, unsigned long sums[restrict], unsigned long row[restrict], unsigned long matrix[restrict][93]) {
  for (int j = 0; j < n; j++) {
    unsigned long sum = 0;
    for (int k = 0; k < n; k++)
      sum += row[k] * matrix[k][j];
    sums[j] = sum;
  }
}
