// Projects samples onto a basis. Idiom: the sum is unrolled by four, with a remainder loop that is
// empty in the large case.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

template <int Factor>
static float strided_dot(const float *x, const float *y, long step, long n) {
  float sum = 0;
  long whole = n - n % Factor;
  for (long k = 0; k < whole; k += Factor)
    for (int copy = 0; copy < Factor; copy++)
      sum += x[k + copy] * y[(k + copy) * step];
  for (long k = whole; k < n; k++)
    sum += x[k] * y[k * step];
  return sum;
}

[[gnu::noinline]]
void project_kernel(const float *samples, const float *basis, float *out, long count, long rank, long dim) {
  for (long s = 0; s < count; s++)
    for (long r = 0; r < rank; r++)
      out[s * rank + r] = strided_dot<4>(samples + s * dim, basis + r, rank, dim);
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

static double run(int count, int rank, int dim) {
  auto samples = random_vector(count * dim, 1), basis = random_vector(dim * rank, 2);
  auto out = random_vector(count * rank, 3);
  auto start = std::chrono::steady_clock::now();
  project_kernel(samples.data(), basis.data(), out.data(), count, rank, dim);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_hash(out);
  return seconds.count();
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][3] = {
      {1000, 500, 600}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {7, 7, 7}, {31, 33, 32}, {65, 65, 65}, {33, 65, 3}};
  bool sweep = argc > 1 && std::strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (auto &size : sizes)
    if (sweep != (&size == sizes))
      seconds += run(size[0], size[1], size[2]);
  std::fprintf(stderr, "time: %.6f\n", seconds);
}
