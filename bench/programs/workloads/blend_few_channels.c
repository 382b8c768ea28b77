// Blends two interleaved signals. Idiom: the inner loop runs over a few channels, whose number is known only at run time.
#include "../textbook/harness.h"

KERNEL blend_kernel(int frames, int channels, float mixed[frames][channels], float other[frames][channels], float share) {
  for (int frame = 0; frame < frames; frame++)
    for (int channel = 0; channel < channels; channel++)
      mixed[frame][channel] += share * (other[frame][channel] - mixed[frame][channel]);
}

static void run(int frames, int channels) {
  void *mixed = floats(frames * channels), *other = floats(frames * channels);
  for (int pass = 0; pass < (calls > 1 ? 1 : 3000); pass++)
    TIMED(blend_kernel(frames, channels, mixed, other, 0.001f));
  print_hash(mixed, 4L * frames * channels);
}

MAIN(8000, 2)
