// A register kernel runs on a coroutine's stack of 16 KiB, and leaves alone what lies below it.
//
// RUN: %plain-clang -O2 %s -o %t.plain -Wl,-z,now
// RUN: %traced %clang -O2 %s -o %t -Wl,-z,now -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 100
// CHECK: register-tiled{{.*}}packed
#define KERNEL_ONLY
#include "product.c"
#include "support.h"
#include <ucontext.h>

static long n;
static double *a, *c;
static struct {
  char below[64 << 10];
  _Alignas(64) char stack[16 << 10];
} memory;

static void coroutine(void) { kernel(n, (void *)c, (void *)a, (void *)a); }

int main(int argc, char **argv) {
  n = ARG(1), a = doubles(n * n), c = doubles(n * n);
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
  callee.uc_link = &caller;
  makecontext(&callee, coroutine, 0);
  swapcontext(&caller, &callee);
  SHOW(c, n * n);
  SHOW(memory.below, sizeof memory.below);
}
