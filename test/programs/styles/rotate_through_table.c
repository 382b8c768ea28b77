// Turns an image by a quarter and corrects its gamma. Idiom: images as structs with a pitch, and a table
// that a pixel indexes.
#include "hash.h"

struct image {
  unsigned width, height;
  size_t pitch;
  uint8_t *pixels;
};

__attribute__((noinline)) void rotate_kernel(struct image *to, const struct image *from, const uint8_t *gamma) {
  for (unsigned y = 0; y < from->height; y++)
    for (unsigned x = 0; x < from->width; x++)
      to->pixels[x * to->pitch + (from->height - 1 - y)] = gamma[from->pixels[y * from->pitch + x]];
}

int main(void) {
  static uint8_t gamma[256];
  for (int i = 0; i < 256; i++)
    gamma[i] = next_random();
  EACH_SIZE(n) {
    size_t bytes = (n + 9) * (n + 9);
    struct image from = {n + 2, n, n + 9, malloc(bytes)}, to = {n, n + 2, n + 5, calloc(bytes, 1)};
    for (size_t i = 0; i < bytes; i++)
      from.pixels[i] = next_random();
    rotate_kernel(&to, &from, gamma);
    print_hash(to.pixels, bytes);
    free(from.pixels), free(to.pixels);
  }
}
