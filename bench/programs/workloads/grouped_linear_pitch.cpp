// A linear layer whose features fall into groups, each with its own weights. Idiom: a record's
// pitch and a group's size are unrelated strides, and only the loops show which is the larger.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

[[gnu::noinline]]
void grouped_kernel(int pitch, int records, int groups, int size, const float *in, const float *weights, float *out) {
  for (int r = 0; r < records; r++)
    for (int g = 0; g < groups; g++)
      for (int o = 0; o < size; o++) {
        float sum = 0;
        for (int i = 0; i < size; i++)
          sum += in[r * pitch + g * size + i] * weights[(g * size + o) * size + i];
        out[r * pitch + g * size + o] = sum;
      }
}

static std::vector<float> random_vector(std::size_t n, std::uint32_t seed) {
  std::vector<float> values(n);
  for (float &value : values) {
    seed = seed * 1664525u + 1013904223u;
    value = (seed >> 8) / 16777259.0 - 0.5;
  }
  return values;
}

static void print_hash(const std::vector<float> &values) {
  unsigned long long hash = 0xcbf29ce484222325;
  const auto *bytes = reinterpret_cast<const unsigned char *>(values.data());
  for (std::size_t i = 0; i < sizeof(float) * values.size(); i++)
    hash = (hash ^ bytes[i]) * 0x100000001b3;
  std::printf("%016llx\n", hash);
}

static double run(int records, int groups, int size) {
  int pitch = groups * size + 8;
  auto in = random_vector(records * pitch, 1), weights = random_vector(groups * size * size, 2);
  auto out = random_vector(records * pitch, 3);
  auto start = std::chrono::steady_clock::now();
  grouped_kernel(pitch, records, groups, size, in.data(), weights.data(), out.data());
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_hash(out);
  return seconds.count();
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][3] = {
      {2000, 6, 160}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {7, 7, 7}, {31, 3, 33}, {65, 2, 65}, {65, 31, 2}};
  bool sweep = argc > 1 && std::strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (auto &size : sizes)
    if (sweep != (&size == sizes))
      seconds += run(size[0], size[1], size[2]);
  std::fprintf(stderr, "time: %.6f\n", seconds);
}
