// A grid that each time step updates is no scratch array, though GVN has removed the load of the stored element. A vector
// loop over the steps would fail its check, and must not displace the plan for the sweep.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=znver5 -c %s -o %t.o -Rpass=lory -fno-caret-diagnostics 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=scratch

void kernel(int n, int steps, double u[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}skewed, unrolled and jammed
  for (int t = 0; t < steps; t++)
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        u[y][x] = (u[y][x - 1] + u[y][x + 1] + u[y - 1][x] + u[y + 1][x] + u[y][x]) / 5;
}
