// A padded convolution layer over time. Idiom: the shapes are template arguments, so LLVM unrolls the
// loop over the taps, each of which tests for the padding.
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>

template <int Channels, int Length> using Signal = std::array<std::array<float, Length>, Channels>;

template <int Ins, int Outs, int Taps> struct Layer {
  float weights[Outs][Ins][Taps];

  template <int Length> [[gnu::noinline]] void kernel(const Signal<Ins, Length> &in, Signal<Outs, Length> &out) const {
    for (int o = 0; o < Outs; o++)
      for (int t = 0; t < Length; t++) {
        float sum = 0;
        for (int c = 0; c < Ins; c++)
          for (int k = 0; k < Taps; k++) {
            int at = t + k - Taps / 2;
            if (at < 0 || at >= Length) continue;
            sum += weights[o][c][k] * in[c][at];
          }
        out[o][t] = sum;
      }
  }
};

template <typename Array> static void fill(Array &array, std::uint32_t seed) {
  auto *values = reinterpret_cast<float *>(&array);
  for (std::size_t i = 0; i < sizeof array / sizeof *values; i++)
    values[i] = ((seed = seed * 1664525u + 1013904223u) >> 8) / 16777259.0 - 0.5;
}

template <typename Array> static void print_hash(const Array &array) {
  unsigned long long hash = 0xcbf29ce484222325;
  for (std::size_t i = 0; i < sizeof array; i++)
    hash = (hash ^ reinterpret_cast<const unsigned char *>(&array)[i]) * 0x100000001b3;
  std::printf("%016llx\n", hash);
}

// The shapes are constants, so `small` only makes fewer calls.
int main(int argc, char **) {
  static Layer<48, 96, 5> layer;
  static Signal<48, 500> in;
  static Signal<96, 500> out;
  fill(layer, 1), fill(in, 2);
  auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < (argc > 1 ? 1 : 20); call++)
    layer.kernel<500>(in, out);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  print_hash(out);
  std::fprintf(stderr, "time: %.6f\n", seconds.count());
}
