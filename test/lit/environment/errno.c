// Neither a malloc that fails nor a free shows in errno.
//
// DEFINE: %{link} = -O2 %s -Wl,--wrap=malloc,--wrap=free
// RUN: %plain-clang %{link} -o %t.plain
// RUN: %traced %clang %{link} -o %t
// RUN: %passes %t 100 0
// RUN: %fails %t 100 1
//
// A static program that never names errno has no function for its address, and keeps its new loops.
// RUN: %plain-clang -O2 %inputs/product.c -o %t.plain
// RUN: %traced %clang -O2 -static %inputs/product.c -o %t
// RUN: %passes %t 100
#define KERNEL_ONLY
#include "product.c"
#include "support.h"
#include <errno.h>

void *__real_malloc(size_t);
static volatile int refuses;

void *__wrap_malloc(size_t size) {
  errno = ENOMEM;
  return refuses ? NULL : __real_malloc(size);
}

void __wrap_free(void *block) { errno = EINVAL; }

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *c = doubles(n * n);
  refuses = ARG(2);
  *(volatile int *)&errno = EINTR;
  kernel(n, (void *)c, (void *)a, (void *)a);
  printf("errno %d\n", *(volatile int *)&errno);
  SHOW(c, n * n);
}
