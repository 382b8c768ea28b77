// The distance of each pair of points. Idiom: a function for one pair, which LLVM does not inline.
// flags: -mllvm -inline-threshold=0 -mllvm -locally-hot-callsite-threshold=0 -mllvm -inline-call-penalty=0
#include "../harness/harness.hpp"

float squared_distance(int length, const float *a, const float *b) {
  float sum = 0;
  for (int k = 0; k < length; k++)
    sum += (a[k] - b[k]) * (a[k] - b[k]);
  return sum;
}

KERNEL void distances_kernel(int n, const float *points, const float *centres, float *distances) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      distances[i * n + j] = squared_distance(n, points + i * n, centres + j * n);
}

static double run(int n, int times) {
  auto points = random_numbers<float>(n * n, -1, 1), centres = random_numbers<float>(n * n, -1, 1);
  std::vector<float> distances(n * n);
  double seconds = timed(times, [&] { distances_kernel(n, points.data(), centres.data(), distances.data()); });
  print_hash(distances);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 500, 2); }
