// When at() throws, memory is as the source left it.
//
// RUN: %plain-clangxx -O2 %s -o %t.plain
// RUN: %stressed %clangxx -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 400
// RUN: %fails %t 399
// RUN: %fails %t 150
// RUN: FileCheck %s --check-prefix=OUTPUT < %t.actual
// OUTPUT: caught
#include "support.h"
#include <stdexcept>
#include <vector>

KERNEL void kernel(size_t n, std::vector<double> &a) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}no bounds check or assertion fails
  for (size_t j = 0; j < n; j++)
    for (size_t i = 0; i < n; i++)
      a.at(i * n + j) += j;
}

int main(int, char **argv) {
  std::vector<double> a(ARG(1));
  fill(a.data(), a.size());
  try {
    kernel(20, a);
  } catch (const std::out_of_range &error) {
    printf("caught %s\n", error.what());
  }
  SHOW(a.data(), a.size());
}
