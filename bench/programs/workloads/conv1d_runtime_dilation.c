// A padded convolution over time. Idiom: its stride and dilation are fields of a layer, and are 1 in the large case.
#include "../textbook/harness.h"

typedef struct {
  int taps, inputs, outputs, stride, dilation;
  const float *weights;
} Layer;

KERNEL convolve_kernel(const Layer *layer, int length, const float *signal, float *result) {
  int inputs = layer->inputs;
  const float *weights = layer->weights;
  for (int t = 0; t < length / layer->stride; ++t)
    for (int o = 0; o < layer->outputs; ++o) {
      float sum = 0;
      for (int k = 0; k < layer->taps; ++k) {
        int at = t * layer->stride + k * layer->dilation - 2;
        if (at < 0 || at >= length)
          continue;
        for (int c = 0; c < inputs; ++c)
          sum += signal[at * inputs + c] * weights[(k * inputs + c) * layer->outputs + o];
      }
      result[t * layer->outputs + o] = sum;
    }
}

static void run(int length, int channels) {
  Layer layer = {5, channels, channels, 1 + length % 3, 1 + channels % 2, floats(5L * channels * channels)};
  float *signal = floats(length * channels), *result = floats(length * channels);
  TIMED(convolve_kernel(&layer, length, signal, result));
  print_hash(result, 4L * length * channels);
}

MAIN(3000, 128)
