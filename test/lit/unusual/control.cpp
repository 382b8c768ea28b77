// Nests in and around exceptions, coroutines, asm goto and irreducible flow.
//
// RUN: %plain-clangxx -std=c++20 -O2 %s -o %t.plain
// RUN: %forced %clangxx -std=c++20 -O2 %s -o %t
// RUN: %passes %t 37 | FileCheck %s
// RUN: %stressed %clangxx -std=c++20 -O3 %s -o %t
// RUN: %passes %t 37 | FileCheck %s
//
// CHECK-DAG: kernel_in_try{{.*}} check passed, depth 2
// CHECK-DAG: kernel_coroutine{{.*}} check passed, depth 2
// CHECK-DAG: kernel_asm_goto{{.*}} check passed, depth 2
// CHECK-DAG: kernel_irreducible{{.*}} check passed, depth 2

#include <coroutine>

#include "support.h"

#define TRANSPOSE_ADD          \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++) a[j * n + i] += b[i * n + j]

KERNEL void throw_at(long step) {
  if (step == 2) throw step;
}

KERNEL void kernel_in_try(long n, double *a, double *b) {
  for (long step = 0; step < n; step++) try {
      throw_at(step);
      TRANSPOSE_ADD;
      for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) throw_at(i * j), a[i * n + j] *= 0.5;
    } catch (long caught) {
      b[caught] += a[n];
    }
}

struct Steps {
  struct promise_type {
    Steps get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

KERNEL Steps kernel_coroutine(long n, double *a, double *b) {
  for (long step = 0; step < 3; step++) {
    TRANSPOSE_ADD;
    for (long i = 0; i < 2; i++)
      for (long j = 0; j < n; j++) {
        b[j] += a[i];
        co_await std::suspend_always();
      }
  }
}

KERNEL void kernel_asm_goto(long n, double *a, double *b) {
  asm goto("" :::: late);
  b[0] = 1;
late:
  TRANSPOSE_ADD;
  asm goto("" :::: done);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      asm goto("" :::: done);
      b[j * n + i] -= a[i];
    }
done:;
}

KERNEL void kernel_irreducible(long n, double *a, double *b) {
  long step = 0;
  if (b[1] > 0.5) goto second;
first:
  TRANSPOSE_ADD;
second:
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) b[j * n + i] += a[i * n + j] / 8;
  if (++step < n / 8) goto first;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n);
  kernel_in_try(n, a, b);
  auto handle = kernel_coroutine(n, a, b).handle;
  for (; !handle.done(); a[0] += 1) handle.resume();
  handle.destroy();
  kernel_asm_goto(n, a, b);
  kernel_irreducible(n, a, b);
  SHOW(a, n * n);
  SHOW(b, n * n);
}
