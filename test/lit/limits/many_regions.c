// Each region of a function has a frame of its own, under a page.
//
// RUN: %clang -O2 -march=x86-64-v3 -fstack-usage -c %s -o %t.o -Rpass=lory 2>&1 | FileCheck %s
// RUN: awk '$2 >= 4096 { print; bad = 1 } END { exit bad || NR != 4 }' %t.su
// CHECK-COUNT-3: remark: {{.*}}packed

#define PRODUCT(c, a, b, sum)      \
  for (long i = 0; i < n; i++)     \
    for (long j = 0; j < n; j++)   \
      for (long k = 0; k < n; k++) \
        c[i][j] = sum(c[i][j], a[i][k] * b[k][j])
#define ADD(x, y) x + y
#define SUBTRACT(x, y) x - y
#define ADD_TWICE(x, y) x + 2 * y

void opaque(void);

void kernel(long n, double a[n][n], double b[n][n], double c[n][n]) {
  PRODUCT(c, a, b, ADD);
  opaque();
  PRODUCT(a, b, c, SUBTRACT);
  opaque();
  PRODUCT(b, c, a, ADD_TWICE);
}
