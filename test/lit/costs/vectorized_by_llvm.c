// Scalar code never replaces a loop that LLVM vectorizes. Each iteration here reads what the next one overwrites,
// which makes the loop sequential but makes no iteration wait.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=znver3 -S %s -o %t.s -Rpass='lory|loop-vectorize' -Rpass-missed=lory 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='[-Rpass=lory]'
// CHECK: remark: not optimized: the best order {{.*}} (LLVM is expected to vectorize the inner loop)
// CHECK: remark: vectorized loop
void shift(long steps, long n, int *queue) {
  for (long t = 0; t < steps; t++)
    for (long i = 0; i + 1 < n; i++)
      queue[i] = queue[i + 1] ^ 1;
}
