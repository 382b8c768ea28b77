// The checks that a flag adds are blamed on that flag, however they fail.
//
// DEFINE: %{remarks} = %clang -O2 -g -c %s -o %t.o -Rpass-missed=lory -fno-caret-diagnostics
// RUN: %{remarks} -fsanitize=undefined 2>&1 | FileCheck %s -DFLAG=-fsanitize=undefined
// RUN: %{remarks} -fsanitize=undefined -fno-sanitize-recover=all 2>&1 | FileCheck %s -DFLAG=-fsanitize=undefined
// RUN: %{remarks} -ftrapv 2>&1 | FileCheck %s -DFLAG="-fsanitize or -ftrapv"

void twice(int n, int *a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the code that [[FLAG]] adds at line {{.*}}; compile without that [
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[j * n + i] *= 3;
}
