// A matrix class, vectors of vectors and complex numbers.
//
// RUN: %plain-clangxx -O2 %s -o %t.plain
// RUN: %stressed %clangxx -O2 %s -o %t
// RUN: %passes %t 19 | FileCheck %s
#include "support.h"
#include <complex>
#include <vector>

class Matrix {
  size_t columns_;
  std::vector<double> cells_;

public:
  Matrix(size_t rows, size_t columns) : columns_(columns), cells_(rows * columns) { fill(&cells_[0], cells_.size()); }
  size_t columns() const { return columns_; }
  double &operator()(size_t row, size_t column) { return cells_[row * columns_ + column]; }
};

// CHECK: kernel_class{{.*}}: check passed, depth 3
KERNEL void kernel_class(size_t rows, Matrix &c, Matrix &a, Matrix &b) {
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < c.columns(); j++)
      for (size_t k = 0; k < a.columns(); k++)
        c(i, j) += a(i, k) * b(k, j);
}

using Rows = std::vector<std::vector<double>>;

// CHECK: kernel_rows{{.*}}: check passed, depth 2
KERNEL void kernel_rows(int n, Rows &to, const Rows &from) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      to[i][j] += from[j][i];
}

using Complex = std::complex<double>;

// CHECK: kernel_complex{{.*}}: check passed, depth 2
KERNEL void kernel_complex(int n, Complex *y, const Complex *a, const Complex *x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      y[i] += a[j * n + i] * x[j];
}

int main(int, char **argv) {
  int n = ARG(1);
  Matrix a(n, n + 1), b(n + 1, n + 2), c(n, n + 2);
  kernel_class(n, c, a, b);
  SHOW(&c(0, 0), n * (n + 2));

  Rows from(n, std::vector<double>(n)), to = from;
  for (auto &row : from)
    fill(row.data(), n);
  kernel_rows(n, to, from);
  for (auto &row : to)
    SHOW(row.data(), n);

  Complex *y = (Complex *)doubles(2 * n), *matrix = (Complex *)doubles(2 * n * n);
  // This product takes the library's slow path.
  matrix[5] = {INFINITY, INFINITY};
  Complex *x = (Complex *)doubles(2 * n);
  x[0] = {1, 0};
  kernel_complex(n, y, matrix, x);
  SHOW(y, n);
}
