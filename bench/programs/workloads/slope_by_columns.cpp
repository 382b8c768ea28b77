// The slope of a terrain. Idiom: the grid is walked column by column through `__restrict` references, so
// that LLVM carries heights from one column to the next, and loads the first ones before the nest.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>

constexpr int rows = 2500, columns = 2048;
using Grid = double[rows][columns];

[[gnu::noinline]] void slope_kernel(const Grid &__restrict height, Grid &__restrict slope) {
  for (int x = 1; x + 1 < columns; ++x)
    for (int y = 1; y + 1 < rows; ++y) {
      double steepest = 0;
      for (int dx = 0; dx <= 1; ++dx)
        for (int dy = 0; dy <= 1; ++dy)
          steepest = std::max(steepest, height[y + dy][x + dx] - height[y - 1][x - 1]);
      slope[y][x] = steepest;
    }
}

template <typename Array> static void fill(Array &array, std::uint32_t seed) {
  auto *values = reinterpret_cast<double *>(&array);
  for (std::size_t i = 0; i < sizeof array / sizeof *values; i++)
    values[i] = ((seed = seed * 1664525u + 1013904223u) >> 8) / 16777259.0 - 0.5;
}

template <typename Array> static void print_hash(const Array &array) {
  unsigned long long hash = 0xcbf29ce484222325;
  for (std::size_t i = 0; i < sizeof array; i++)
    hash = (hash ^ reinterpret_cast<const unsigned char *>(&array)[i]) * 0x100000001b3;
  std::printf("%016llx\n", hash);
}

// The size is a constant, so `small` runs the same case.
int main() {
  static Grid height, slope;
  fill(height, 1), fill(slope, 2);
  auto start = std::chrono::steady_clock::now();
  slope_kernel(height, slope);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_hash(slope);
  std::fprintf(stderr, "time: %.6f\n", seconds.count());
}
