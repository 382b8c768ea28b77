// The divergence of a field on a staggered grid, in the loop order of its Fortran original. Idiom:
// vector<vector<vector<float>>>.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

using Grid = std::vector<std::vector<std::vector<float>>>;

[[gnu::noinline]] void divergence_kernel(int nx, int ny, int nz, const Grid &u, const Grid &v,
                                         const Grid &w, Grid &out) {
  for (int z = 0; z < nz; z++)
    for (int y = 0; y < ny; y++)
      for (int x = 0; x < nx; x++)
        out[x][y][z] += (u[x + 1][y][z] - u[x][y][z]) + (v[x][y + 1][z] - v[x][y][z]) +
                        (w[x][y][z + 1] - w[x][y][z]);
}

static std::vector<float> random_vector(std::size_t n, std::uint32_t seed) {
  std::vector<float> v(n);
  for (auto &x : v) {
    seed = seed * 1664525u + 1013904223u;
    x = (seed >> 8) / 16777259.0f;
  }
  return v;
}

static Grid random_grid(int nx, int ny, int nz, std::uint32_t seed) {
  Grid grid(nx);
  for (auto &plane : grid)
    for (int y = 0; y < ny; y++)
      plane.push_back(random_vector(nz, seed += 4));
  return grid;
}

template <class T> static void mix(unsigned long long &hash, const std::vector<T> &v) {
  auto bytes = reinterpret_cast<const unsigned char *>(v.data());
  for (std::size_t i = 0; i < v.size() * sizeof(T); i++)
    hash = (hash ^ bytes[i]) * 0x100000001b3;
}

static double run(int nx, int ny, int nz) {
  Grid u = random_grid(nx + 1, ny, nz, 0), v = random_grid(nx, ny + 1, nz, 1);
  Grid w = random_grid(nx, ny, nz + 1, 2), out = random_grid(nx, ny, nz, 3);
  auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < 4; step++)
    divergence_kernel(nx, ny, nz, u, v, w, out);
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  unsigned long long hash = 0xcbf29ce484222325;
  for (const auto &plane : out)
    for (const auto &row : plane)
      mix(hash, row);
  std::printf("%016llx\n", hash);
  return elapsed.count();
}

int main(int argc, char **argv) {
  // The first entry is the large case, the others are the `small` sweep.
  static volatile int sizes[][3] = {
      {110, 120, 300}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {2, 2, 2}, {3, 3, 3},
      {7, 7, 7}, {31, 31, 31}, {33, 33, 33}, {65, 65, 65}, {1, 65, 7}, {33, 7, 65}, {65, 31, 2}};
  int sweep = argc > 1 && std::strcmp(argv[1], "small") == 0;
  double seconds = 0;
  for (int i = sweep; i < (sweep ? 14 : 1); i++)
    seconds += run(sizes[i][0], sizes[i][1], sizes[i][2]);
  std::fprintf(stderr, "time: %.6f\n", seconds);
}
