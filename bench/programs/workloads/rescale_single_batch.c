// Divides each channel by its root mean square. Idiom: the outermost loop is over a batch, which holds one sample.
#include "../textbook/harness.h"

KERNEL rescale_kernel(int batch, int channels, int length, const double *in, const double *power, double *out) {
  for (int b = 0; b < batch; b++)
    for (int c = 0; c < channels; c++)
      for (int t = 0; t < length; t++, in++, out++)
        *out = *in / sqrt(power[c] + 1e-5);
}

static void run(int channels, int length) {
  int batch = channels % 2 ? 9 : 1;
  long count = (long)batch * channels * length;
  double *in = doubles(count), *power = doubles(channels), *out = doubles(count);
  for (int i = 0; i < 400; i++) TIMED(rescale_kernel(batch, channels, length, in, power, out));
  print_hash(out, 8 * count);
}

MAIN(64, 1000)
