#include <string.h>

#include "data.h"
#include "zdict.h"
#include "zstd.h"

enum { BYTES = 600 * 400 * 3, SAMPLES = 400 };
static char packed[2 * BYTES], unpacked[BYTES], dictionary[16384];

static void round_trip(const void *input, int level, size_t dictionary_bytes) {
  size_t size = ZSTD_compress_usingDict(ZSTD_createCCtx(), packed, sizeof packed, input, BYTES, dictionary,
                                        dictionary_bytes, level);
  REQUIRE(!ZSTD_isError(size));
  show("packed", packed, size);
  size = ZSTD_decompress_usingDict(ZSTD_createDCtx(), unpacked, BYTES, packed, size, dictionary, dictionary_bytes);
  REQUIRE(size == BYTES && !memcmp(input, unpacked, BYTES));
}

int main(void) {
  static char text[BYTES + 32];
  for (int at = 0; at < BYTES;)
    at += sprintf(text + at, "key%u = %x; ", next_random() % 300, next_random() % 5000);
  unsigned char *pixels = picture(600, 400, 3);
  for (int level = -2; level <= 19; level++) {
    round_trip(text, level, 0);
    round_trip(pixels, level, 0);
  }
  size_t sizes[SAMPLES];
  for (int i = 0; i < SAMPLES; i++)
    sizes[i] = BYTES / SAMPLES;
  size_t trained = ZDICT_trainFromBuffer(dictionary, sizeof dictionary, text, sizes, SAMPLES);
  REQUIRE(!ZDICT_isError(trained));
  show("dictionary", dictionary, trained);
  round_trip(text, 7, trained);
}
