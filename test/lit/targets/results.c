// Each target gets tiles of its own vector width, and the same bits as without Lory. The programs
// run under QEMU, so that the result does not depend on this machine's CPU.
//
// DEFINE: %{target} =
// DEFINE: %{qemu} =
// DEFINE: %{lanes} =
// DEFINE: %{flags} = -O2 %{target} -fno-builtin-memset -fno-builtin-memcpy -nostdlib -static -fuse-ld=lld \
// DEFINE:   %s %inputs/bare_heap.c
// DEFINE: %{check} = %plain-clang %{flags} -o %t.plain \
// DEFINE:   && %forced %clang %{flags} -o %t -Rpass=lory 2>&1 | FileCheck %s -DLANES=%{lanes} \
// DEFINE:   && env 'EMULATOR=%{qemu}' %passes %t | count 4
// CHECK: dense.c:5:3: remark: {{.*}}register-tiled {{.*}}vectorized [[LANES]] wide
//
// REDEFINE: %{target} = --target=x86_64-linux-gnu -march=x86-64
// REDEFINE: %{qemu} = qemu-x86_64 -cpu qemu64
// REDEFINE: %{lanes} = 2
// RUN: %{check}
//
// REDEFINE: %{target} = --target=x86_64-linux-gnu -march=x86-64-v3
// REDEFINE: %{qemu} = qemu-x86_64 -cpu max
// REDEFINE: %{lanes} = 4
// RUN: %{check}
//
// REDEFINE: %{target} = --target=aarch64-linux-gnu -mno-outline-atomics
// REDEFINE: %{qemu} = qemu-aarch64 -cpu cortex-a72
// REDEFINE: %{lanes} = 2
// RUN: %{check}
//
// REDEFINE: %{target} = --target=i686-linux-gnu -march=haswell
// REDEFINE: %{qemu} = qemu-i386 -cpu max
// REDEFINE: %{lanes} = 4
// RUN: %{check}
//
// QEMU has no AVX-512, so that target is only compiled.
// RUN: %clang -O2 -march=znver4 -c %s -o %t.o -Rpass=lory 2>&1 | FileCheck %s -DLANES=8
#include "bare_linux.h"
#include "dense.c"

enum { LARGEST = 67, CELLS = LARGEST * LARGEST };
static struct {
  double a[CELLS], b[CELLS], c[CELLS];
  float x[CELLS], y[CELLS];
} data;

__attribute__((optnone)) int main(void) {
  static const long sizes[] = {3, 16, 29, LARGEST};
  for (int size = 0; size < 4; size++) {
    long n = sizes[size];
    for (long i = 0; i < CELLS; i++) {
      data.x[i] = data.a[i] = 1.0 / (i % 89 + 1);
      data.y[i] = data.b[i] = i % (n + 1) ? 1.0 / (i % 97 + 1) : n;
    }
    kernel_product(n, (void *)data.c, (void *)data.a, (void *)data.b);
    kernel_rank2k(n, (void *)data.x, (void *)data.y, (void *)data.y);
    kernel_lu(n, (void *)data.b);
    write(1, &data, sizeof data);
    kernel_jacobi(5, n, (void *)data.a, (void *)data.c);
    write(1, &data, sizeof data);
  }
  return 0;
}
