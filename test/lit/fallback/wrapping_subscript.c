// An unsigned subscript may wrap around.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 0
// RUN: %passes %t 100
// RUN: %fails %t 4294967290
#include "support.h"
#include <sys/mman.h>

KERNEL void kernel(unsigned n, unsigned start, unsigned char *a) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}no counter or subscript wraps
  for (unsigned i = 0; i < n; i++)
    for (unsigned j = 0; j < n; j++)
      a[start + i + j] = a[start + i + j] * 3 + j;
}

int main(int argc, char **argv) {
  const size_t span = (size_t)1 << 32;
  unsigned char *a = mmap(0, span + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  kernel(20, ARG(1), a);
  SHOW(a, 200);
  SHOW(a + span - 100, 200);
}
