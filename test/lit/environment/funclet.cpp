// In a Windows catch block, a call without the funclet's bundle would be replaced by a trap.
//
// DEFINE: %{compile} = %traced %clangxx -O2 --target=x86_64-pc-windows-msvc -S %s -o -
// RUN: %{compile} -emit-llvm | FileCheck %s --check-prefix=IR
// IR-DAG: call {{.*}} @kernel.lory({{.*}} [ "funclet"(token
// IR-DAG: call {{.*}} @write({{.*}} [ "funclet"(token
//
// RUN: %{compile} | FileCheck %s
// CHECK: callq kernel.lory
// CHECK: kernel.lory:
// CHECK: callq malloc
void may_throw();

extern "C" void kernel(long n, double *c, double *a) {
  try {
    may_throw();
  } catch (...) {
    for (long long i = 0; i < n; i++)
      for (long long j = 0; j < n; j++)
        for (long long k = 0; k < n; k++)
          c[i * n + j] += a[i * n + k] * a[k * n + j];
  }
}
