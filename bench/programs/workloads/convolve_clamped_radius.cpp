// A square filter on an image. Idiom: the radius is only known at run time, and both coordinates are clamped.
#include "../harness/harness.hpp"
#include <algorithm>

KERNEL void convolve_kernel(int width, int height, float *out, const float *in, const float *weights, int radius) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      float sum = 0;
      for (int v = -radius; v <= radius; v++)
        for (int u = -radius; u <= radius; u++) {
          int row = std::min(std::max(y + v, 0), height - 1), column = std::min(std::max(x + u, 0), width - 1);
          sum += in[row * width + column] * weights[(v + radius) * (2 * radius + 1) + u + radius];
        }
      out[y * width + x] = sum;
    }
}

static double run(int width, int times) {
  volatile int height = width - width / 4, radius = 2;
  std::vector<float> in = random_numbers<float>(width * height, 0, 1), out(in.size());
  std::vector<float> weights = random_numbers<float>(25, -1, 1);
  double seconds = timed(times, [&] { convolve_kernel(width, height, out.data(), in.data(), weights.data(), radius); });
  print_hash(out);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 1280, 6); }
