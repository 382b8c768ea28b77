// Squared distances from queries to points. Idiom: unrolled and jammed by hand, four queries at a
// time, with a second nest for the queries that are left over.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

[[gnu::noinline]]
void distances_kernel(const float *queries, const float *points, float *out, long count, long total, long dim) {
  long q = 0;
  for (; q + 4 <= count; q += 4)
    for (long p = 0; p < total; p++) {
      const float *query = queries + q * dim, *point = points + p * dim;
      float s0 = 0, s1 = 0, s2 = 0, s3 = 0;
      for (long d = 0; d < dim; d++) {
        float x = point[d];
        float d0 = query[d] - x, d1 = query[dim + d] - x, d2 = query[2 * dim + d] - x, d3 = query[3 * dim + d] - x;
        s0 += d0 * d0, s1 += d1 * d1, s2 += d2 * d2, s3 += d3 * d3;
      }
      float *cell = out + q * total + p;
      cell[0] = s0, cell[total] = s1, cell[2 * total] = s2, cell[3 * total] = s3;
    }
  for (; q < count; q++)
    for (long p = 0; p < total; p++) {
      float sum = 0;
      for (long d = 0; d < dim; d++) {
        float difference = queries[q * dim + d] - points[p * dim + d];
        sum += difference * difference;
      }
      out[q * total + p] = sum;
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

static double run(int count, int total, int dim) {
  auto queries = random_vector(count * dim, 1), points = random_vector(total * dim, 2);
  auto out = random_vector(count * total, 3);
  auto start = std::chrono::steady_clock::now();
  distances_kernel(queries.data(), points.data(), out.data(), count, total, dim);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_hash(out);
  return seconds.count();
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][3] = {
      {1002, 2000, 300}, {0, 3, 2}, {4, 0, 2}, {4, 2, 0}, {1, 1, 1}, {7, 7, 7}, {32, 31, 31}, {65, 65, 65}, {33, 7, 65}};
  bool sweep = argc > 1 && std::strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (auto &size : sizes)
    if (sweep != (&size == sizes))
      seconds += run(size[0], size[1], size[2]);
  std::fprintf(stderr, "time: %.6f\n", seconds);
}
