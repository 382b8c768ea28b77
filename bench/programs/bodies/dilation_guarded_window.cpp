// The greyscale dilation of an image by a square. Idiom: a window whose taps are each tested for the image's borders.
#include "../harness/harness.hpp"

using Floats = std::vector<float>;

constexpr int Radius = 2;

KERNEL void dilation_kernel(int height, int width, float *out, const float *in) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      float brightest = 0;
      for (int v = -Radius; v <= Radius; v++) {
        if (y + v < 0 || y + v >= height)
          continue;
        for (int u = -Radius; u <= Radius; u++)
          if (x + u >= 0 && x + u < width && in[(y + v) * width + x + u] > brightest)
            brightest = in[(y + v) * width + x + u];
      }
      out[y * width + x] = brightest;
    }
}

static double run(int n, int times) {
  Floats in = random_numbers<float>(n * n, 0, 1), out(n * n);
  double seconds = timed(times, [&] { dilation_kernel(n, n, out.data(), in.data()); });
  print_hash(out);
  return seconds;
}

int main(int argc, char **argv) { return run_cases(argc, argv, run, 600, 50); }
