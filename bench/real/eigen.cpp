#include <Eigen/Dense>
#include <Eigen/Sparse>

#include "data.h"

using namespace Eigen;

template <typename Value> static void print(const char *name, const Value &value) {
  typename Value::PlainObject plain = value;
  show(name, plain.data(), plain.size() * sizeof *plain.data());
}

static MatrixXd filled(int rows, int columns) {
  return MatrixXd::NullaryExpr(rows, columns, [] { return next_random() % 2001 / 1000.0 - 1; });
}

int main() {
  for (int n : {3, 17, 150}) {
    MatrixXd a = filled(n, n), b = filled(n, n + 5), positive = a * a.transpose() + MatrixXd::Identity(n, n);
    print("product", a * b);
    print("lazy product", a.lazyProduct(b));
    print("transposed sum", a + 2 * a.transpose());
    print("centred", b.rowwise() - b.colwise().mean());
    print("outer", a.col(0) * b.row(1));
    print("LU", a.partialPivLu().solve(b));
    print("Cholesky", positive.llt().solve(b.col(0)));
    print("eigenvalues", SelfAdjointEigenSolver<MatrixXd>(positive, EigenvaluesOnly).eigenvalues());
    Matrix<int, Dynamic, Dynamic, RowMajor> whole = (100 * b).cast<int>();
    print("blocks", whole.topLeftCorner(n - 1, n - 1) - whole.bottomRightCorner(n - 1, n - 1).reverse());
    SparseMatrix<double> sparse = a.sparseView(1, 0.8);
    print("sparse", sparse * b);
  }
}
