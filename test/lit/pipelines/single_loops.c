// Single loops over one long array are fused. Short ones are not even modelled.
//
// RUN: %plain-clang -O3 -march=x86-64-v3 %s -o %t.plain
// RUN: %traced %clang -O3 -march=x86-64-v3 %s -o %t -Rpass=lory -Rpass-analysis=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %agrees %t 9000001 | grep 'check passed'
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %fails %t 1000
#include "../Inputs/support.h"

KERNEL unsigned kernel_long(long n, const unsigned *x) {
  unsigned sum = 0, mixed = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} fused
  for (long i = 0; i < n; i++)
    sum += x[i];
  for (long i = 0; i < n; i++)
    mixed ^= x[i];
  return sum * mixed;
}

KERNEL unsigned kernel_short(unsigned char n, const unsigned *x) {
  unsigned sum = 0, mixed = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} a single loop
  for (long i = 0; i < n; i++)
    sum += x[i];
  for (long i = 0; i < n; i++)
    mixed ^= x[i];
  return sum * mixed;
}

int main(int argc, char **argv) {
  unsigned *x = (unsigned *)ints(ARG(1), 1 << 20);
  printf("%u %u\n", kernel_long(ARG(1), x), kernel_short(ARG(1), x));
}
