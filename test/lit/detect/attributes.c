// Sanitizers and strict floating-point modes must see the source's operations in their order.
//
// DEFINE: %{remarks} = %clang -O2 -S -emit-llvm %s -o %t.ll -Rpass=lory -Rpass-missed=lory
// RUN: %forced %{remarks} -fsanitize=address 2>&1 | FileCheck %s -DWHAT=AddressSanitizer
// RUN: %forced %{remarks} -fsanitize=memory 2>&1 | FileCheck %s -DWHAT=MemorySanitizer
// RUN: %forced %{remarks} -fsanitize=thread 2>&1 | FileCheck %s -DWHAT=ThreadSanitizer
// RUN: %forced %{remarks} -ffp-model=strict 2>&1 | FileCheck %s '-DWHAT=strict floating-point semantics'
// RUN: %forced %{remarks} -fsanitize=thread -mllvm -lory-allow-sanitized 2>&1 | FileCheck %s --check-prefix=ALLOWED

void kernel(long n, double a[][512]) {
  // CHECK: :[[@LINE+2]]:3: remark: not optimized: the function is compiled with [[WHAT]]
  // ALLOWED: :[[@LINE+1]]:3: remark: {{.*}}[-Rpass=lory]
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] += 1;
}
