// A dense layer on a batch. Idiom: a class template that owns its data, range-for, and std::inner_product.
#include "hash.h"
#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

template <class T> class Grid {
  std::size_t rows_, columns_;
  std::unique_ptr<T[]> cells_;

public:
  Grid(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns), cells_(new T[rows * columns]) {
    std::generate_n(cells_.get(), rows * columns, [] { return T(next_random() % 1000) / 997 - T(0.5); });
  }
  std::size_t rows() const { return rows_; }
  T *begin(std::size_t row) const { return cells_.get() + row * columns_; }
  T *end(std::size_t row) const { return begin(row) + columns_; }
};

[[gnu::noinline]] void layer_kernel(const Grid<float> &inputs, const Grid<float> &weights,
                                    const std::vector<float> &biases, Grid<float> &outputs) {
  for (std::size_t sample = 0; sample != inputs.rows(); ++sample) {
    float *out = outputs.begin(sample);
    std::size_t unit = 0;
    for (float bias : biases)
      *out++ = std::max(0.0f, std::inner_product(inputs.begin(sample), inputs.end(sample), weights.begin(unit++), bias));
  }
}

int main() {
  EACH_SIZE(n) {
    Grid<float> inputs(n, n + 1), weights(n + 2, n + 1), outputs(n, n + 2);
    layer_kernel(inputs, weights, std::vector<float>(n + 2, 0.25f), outputs);
    print_hash(outputs.begin(0), n * (n + 2) * sizeof(float));
  }
}
