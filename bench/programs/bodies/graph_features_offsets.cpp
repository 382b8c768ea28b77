// The largest feature among each node's neighbours. Idiom: an inner loop whose bounds come from a table.
#include "../harness/harness.hpp"
#include <algorithm>

KERNEL void pool_kernel(int nodes, int width, const int *offsets, const int *neighbours, const float *in, float *out) {
  for (int node = 0; node < nodes; node++)
    for (int feature = 0; feature < width; feature++) {
      float largest = in[node * width + feature];
      for (int edge = offsets[node]; edge < offsets[node + 1]; edge++)
        largest = std::max(largest, in[neighbours[edge] * width + feature]);
      out[node * width + feature] = largest;
    }
}

static double run(int n, int times) {
  int width = std::min(n, 96);
  std::vector<int> offsets(n + 1);
  for (int node = 0; node < n; node++)
    offsets[node + 1] = offsets[node] + random_bits() % 40;
  std::vector<int> neighbours = random_numbers<int>(offsets[n], 0, n);
  std::vector<float> in = random_numbers<float>(n * width, -1, 1), out(n * width);
  double seconds = timed(times, [&] { pool_kernel(n, width, offsets.data(), neighbours.data(), in.data(), out.data()); });
  print_hash(out);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 3000, 30); }
