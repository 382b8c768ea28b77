// On i686 the compiler's helper for complex quotients returns through memory, so it is no pure function.
//
// DEFINE: %{flags} = -O2 --target=i686-linux-gnu -march=haswell -static -fuse-ld=lld %s
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %forced %clang %{flags} -o %t -Rpass-missed=lory 2>&1 | FileCheck %s
// RUN: qemu-i386 -cpu max %t.plain 20 > %t.expected
// RUN: qemu-i386 -cpu max %t 20 | diff %t.expected -
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 20
#include "support.h"

KERNEL void kernel(int n, double _Complex a[restrict][n], double _Complex b[restrict][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the call to '__divdc3'
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      a[i][j] /= b[i][j];
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double *a = doubles(2 * n * n);
  kernel(n, (void *)a, (void *)doubles(2 * n * n));
  SHOW(a, 2 * n * n);
}
