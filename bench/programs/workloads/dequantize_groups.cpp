// Expands quantized weights, with a scale for each group. Idiom: the group's size is a field, and the step of a loop.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

struct Quantized {
  std::size_t rows, columns, group;
  std::vector<std::uint8_t> codes;
  std::vector<float> scales;
};

[[gnu::noinline]]
void expand_kernel(const Quantized &q, std::vector<float> &weights) {
  for (std::size_t row = 0; row < q.rows; ++row)
    for (std::size_t start = 0; start < q.columns; start += q.group) {
      std::size_t first = row * q.columns + start;
      float scale = q.scales[first / q.group];
      for (std::size_t k = 0; k < q.group; ++k)
        weights[first + k] = (q.codes[first + k] - 128) * scale;
    }
}

static double run(std::size_t rows, std::size_t groups, std::size_t group, int repeats) {
  Quantized q{rows, groups * group, group};
  std::uint32_t seed = 1;
  auto next = [&] { return (seed = seed * 1664525u + 1013904223u) >> 24; };
  for (std::size_t i = 0; i < rows * q.columns; ++i)
    q.codes.push_back(next());
  for (std::size_t i = 0; i < rows * groups; ++i)
    q.scales.push_back(next() / 977.0f);
  std::vector<float> weights(q.codes.size());
  auto start = std::chrono::steady_clock::now();
  for (int r = 0; r < repeats; ++r)
    expand_kernel(q, weights);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  unsigned long long hash = 0xcbf29ce484222325;
  const auto *bytes = reinterpret_cast<const unsigned char *>(weights.data());
  for (std::size_t i = 0; i < sizeof(float) * weights.size(); i++)
    hash = (hash ^ bytes[i]) * 0x100000001b3;
  std::printf("%016llx\n", hash);
  return seconds.count();
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][4] = {{96, 16, 32, 8000}, {0, 3, 32, 1}, {1, 1, 1, 1}, {33, 3, 64, 1}, {17, 2, 128, 1}, {9, 7, 12, 1}};
  bool sweep = argc > 1 && std::strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (auto &size : sizes)
    if (sweep != (&size == sizes))
      seconds += run(size[0], size[1], size[2], size[3]);
  std::fprintf(stderr, "time: %.6f\n", seconds);
}
