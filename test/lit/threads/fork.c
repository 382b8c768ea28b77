// A child of fork has none of its parent's threads. With libgomp it runs the new loops alone.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %threaded %clang -O2 %s %gomp -o %t
// RUN: %passes %t 100 | FileCheck %s
// CHECK: check passed, depth 3, parallel
// CHECK-NEXT: check passed, depth 3{{$}}
#define KERNEL_ONLY
#include "product.c"
#include "support.h"
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *c = doubles(n * n);
  kernel(n, (void *)c, (void *)a, (void *)a);
  if (fork() == 0) {
    alarm(20);
    kernel(n, (void *)c, (void *)a, (void *)a);
    SHOW(c, n * n);
    _exit(0);
  }
  int status;
  wait(&status);
  printf("status %d\n", status);
}
