// A plain loop steps over the other colour, so tiles across the sweeps gain without vectors. With AVX-512, LLVM is kept
// from scattering its stores.
//
// DEFINE: %{build} = %clang -O3 --target=x86_64-linux-gnu -S -emit-llvm %s -o - -Rpass=lory
// RUN: %{build} -march=x86-64-v3 2>&1 | FileCheck %s
// RUN: %{build} -march=znver5 2>&1 | FileCheck %s
// CHECK:     remark: {{.*}}skewed, tiled
// CHECK:     define {{.*}} @kernel.lory
// CHECK-NOT: call {{.*}}masked.scatter

void kernel(long n, long sweeps, double u[restrict][n + 2], double f[restrict][n + 2]) {
  for (long t = 0; t < sweeps; t++)
    for (long colour = 0; colour < 2; colour++)
      for (long y = 1; y <= n; y++)
        for (long x = 1 + (y + colour) % 2; x <= n; x += 2)
          u[y][x] = (u[y][x - 1] + u[y][x + 1] + u[y - 1][x] + u[y + 1][x] - f[y][x]) / 4;
}
