// One row is too short for at().
//
// RUN: %plain-clangxx -O2 %s -o %t.plain
// RUN: %stressed %clangxx -O2 %s -o %t
// RUN: %passes %t 20
// RUN: %fails %t 7
// RUN: FileCheck %s < %t.actual
// CHECK: caught
#include "support.h"
#include <stdexcept>
#include <vector>

KERNEL void kernel(size_t n, const std::vector<std::vector<double>> &rows, double *sums) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++)
      sums[j] += rows.at(i).at(j);
}

int main(int, char **argv) {
  std::vector<std::vector<double>> rows(20, std::vector<double>(20));
  rows[11].resize(ARG(1));
  for (auto &row : rows)
    fill(row.data(), row.size());
  double *sums = doubles(32);
  try {
    kernel(20, rows, sums);
  } catch (const std::out_of_range &error) {
    printf("caught %s\n", error.what());
  }
  SHOW(sums, 32);
}
