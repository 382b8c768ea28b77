// A vector's size is a difference of pointers. It can be a stride, and the bound of a loop over a row.
//
// RUN: %plain-clangxx -O2 %s -o %t.plain
// RUN: %stressed %clangxx -O2 %s -o %t
// RUN: %passes %t 17 17 > %t.trace
// RUN: FileCheck %s < %t.trace
// RUN: %agrees %t 17 16 > %t.trace
// RUN: FileCheck %s --check-prefix=RAGGED < %t.trace
#include "support.h"
#include <vector>

// CHECK: kernel_stride{{.*}}: check passed, depth 2
KERNEL void kernel_stride(const std::vector<char> &text, std::vector<int> &table) {
  for (size_t j = 0; j < text.size(); j++)
    for (size_t i = 0; i < text.size(); i++)
      table.at(i * (text.size() + 1) + j) += text[i] * j;
}

// CHECK: kernel_rows{{.*}}: check passed, depth 2
// RAGGED: kernel_rows{{.*}}: check failed
KERNEL void kernel_rows(std::vector<std::vector<int>> &rows) {
  for (size_t i = 0; i < rows.size(); i++)
    for (size_t j = 0; j < rows[i].size(); j++)
      rows[i][j] += i * j;
}

int main(int argc, char **argv) {
  size_t n = ARG(1);
  std::vector<int> table(n * (n + 1));
  kernel_stride(std::vector<char>(n, 3), table);
  SHOW(table.data(), table.size());
  std::vector<std::vector<int>> rows(n, std::vector<int>(n, 1));
  rows[5].resize(ARG(2));
  kernel_rows(rows);
  for (auto &row : rows)
    SHOW(row.data(), row.size());
}
