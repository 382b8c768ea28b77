// AArch64 ignores a pointer's top byte, where Android's malloc keeps a tag. The check of rows keeps all bits.
//
// DEFINE: %{flags} = -O2 --target=aarch64-linux-gnu -static -fuse-ld=lld %s
// RUN: %plain-clang %{flags} -o %t.plain
// RUN: %forced %clang %{flags} -o %t
// RUN: env EMULATOR=qemu-aarch64 %passes %t 20 0
// RUN: env EMULATOR=qemu-aarch64 %fails %t 20 1
#include "support.h"

KERNEL void kernel(int n, double **c, double **a, double **b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

SUPPORT double **tagged_rows(int n) {
  double **table = malloc(n * sizeof *table);
  for (int i = 0; i < n; i++)
    table[i] = (double *)((uintptr_t)doubles(n) | 0xb4ull << 56);
  return table;
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double **c = tagged_rows(n);
  kernel(n, c, ARG(2) ? c : tagged_rows(n), tagged_rows(n));
  SHOW(c[n - 1], n);
}
