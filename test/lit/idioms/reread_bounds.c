// A store of a byte might change any size, so LLVM reads the sizes anew and carries them in phis.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 0
//
// The pixels lie over the sizes, and the nest shortens itself.
// RUN: %fails %t 1
#include "support.h"

struct Image {
  unsigned width, height;
  size_t pitch;
  uint8_t *pixels;
};

KERNEL void kernel(const struct Image *to, const struct Image *from) {
  for (unsigned y = 0; y < from->height; y++)
    for (unsigned x = 0; x < from->width; x++)
      to->pixels[x * to->pitch + y] = from->pixels[y * from->pitch + x];
}

int main(int argc, char **argv) {
  static struct {
    uint8_t pixels[64 * 8];
    struct Image from;
  } memory;
  memory.from = (struct Image){9, 4, 16, (uint8_t *)ints(64, 5)};
  struct Image to = {4, 9, ARG(1) ? 64 : 32, memory.pixels};
  kernel(&to, &memory.from);
  SHOW(memory.pixels, 64 * 8);
  printf("%u\n", memory.from.width);
}
