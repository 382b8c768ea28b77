// Blends two volumes, walking the last axis outermost. Idiom: a view with a run-time stride on each
// of three axes, in row-major order.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

struct View {
  float *data;
  long strides[3];
  float &operator()(long i, long j, long k) const {
    return data[i * strides[0] + j * strides[1] + k * strides[2]];
  }
};

[[gnu::noinline]] void blend_kernel(long ni, long nj, long nk, const View &from, const View &to) {
  for (long k = 0; k < nk; k++)
    for (long j = 0; j < nj; j++)
      for (long i = 0; i < ni; i++)
        to(i, j, k) += 0.25f * (from(i, j, k) - to(i, j, k));
}

static std::vector<float> random_vector(std::size_t n, std::uint32_t seed) {
  std::vector<float> v(n);
  for (auto &x : v) {
    seed = seed * 1664525u + 1013904223u;
    x = (seed >> 8) / 16777259.0f;
  }
  return v;
}

template <class T> static void mix(unsigned long long &hash, const std::vector<T> &v) {
  auto bytes = reinterpret_cast<const unsigned char *>(v.data());
  for (std::size_t i = 0; i < v.size() * sizeof(T); i++)
    hash = (hash ^ bytes[i]) * 0x100000001b3;
}

static double run(int ni, int nj, int nk) {
  static volatile long unit = 1;
  auto from = random_vector(ni * nj * nk, 1), to = random_vector(ni * nj * nk, 2);
  auto view = [=](auto &v) { return View{v.data(), {nj * nk * unit, nk * unit, unit}}; };
  auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < 8; step++)
    blend_kernel(ni, nj, nk, view(from), view(to));
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  unsigned long long hash = 0xcbf29ce484222325;
  mix(hash, to);
  std::printf("%016llx\n", hash);
  return elapsed.count();
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][3] = {
      {130, 150, 170}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {2, 2, 2}, {3, 3, 3},
      {7, 7, 7}, {31, 31, 31}, {33, 33, 33}, {65, 65, 65}, {1, 65, 7}, {33, 7, 65}, {65, 31, 2}};
  int sweep = argc > 1 && std::strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (int i = sweep; i < (sweep ? 14 : 1); i++)
    seconds += run(sizes[i][0], sizes[i][1], sizes[i][2]);
  std::fprintf(stderr, "time: %.6f\n", seconds);
}
