// The caller sees the flags that any thread raises, keeps those that it had, and gets no others.
//
// DEFINE: %{target} =
// DEFINE: %{build} = %plain-clang -O2 %{target} %s -lm -o %t.plain \
// DEFINE:   && %threaded %clang -O2 %{target} %s -o %t -mllvm -lory-scheduling=static
// RUN: %{build} %gomp -lm
// RUN: %shares %t 60
// RUN: env OMP_NUM_THREADS=1 %shares %t 60
//
// AArch64 has registers of its own, and ARM goes through libm.
// REDEFINE: %{target} = --target=aarch64-linux-gnu -static -fuse-ld=lld
// RUN: %{build} -lgomp -lm
// RUN: env EMULATOR=qemu-aarch64 %shares %t 60
// REDEFINE: %{target} = --target=armv7a-linux-gnueabihf -static -fuse-ld=lld
// RUN: %{build} -lgomp -lm
// RUN: env EMULATOR=qemu-arm %shares %t 60
#include "support.h"
#include <fenv.h>
#include <float.h>

#define TEST(name, Type, largest)                                                                      \
  KERNEL void kernel_##name(long n, Type a[n][n]) {                                                    \
    for (long i = 0; i < n; i++)                                                                       \
      for (long j = 0; j < n; j++)                                                                     \
        a[i][j] *= 3;                                                                                  \
  }                                                                                                    \
  SUPPORT void test_##name(long n) {                                                                   \
    Type *a = calloc(n * n, sizeof(Type));                                                             \
    for (long row = 0; row <= n; row += n / 3) {                                                       \
      for (long i = 0; i < n * n; i++)                                                                 \
        a[i] = i == row * n ? largest : 1;                                                             \
      feclearexcept(FE_ALL_EXCEPT);                                                                    \
      feraiseexcept(row % 2 ? 0 : FE_DIVBYZERO);                                                       \
      kernel_##name(n, (void *)a);                                                                     \
      printf("%x\n", fetestexcept(FE_ALL_EXCEPT));                                                     \
    }                                                                                                  \
  }

TEST(double, double, DBL_MAX)
#ifdef __x86_64__
TEST(x87, long double, LDBL_MAX)
#endif

int main(int argc, char **argv) {
  test_double(ARG(1));
#ifdef __x86_64__
  test_x87(ARG(1));
#endif
}
