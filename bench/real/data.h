// Inputs and hashes for the programs that drive real libraries.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static inline uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 33);
}

static inline void show(const char *name, const void *data, size_t bytes) {
  uint64_t hash = 14695981039346656037u;
  for (size_t i = 0; i < bytes; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * 1099511628211u;
  printf("%s %zu %016llx\n", name, bytes, (unsigned long long)hash);
}

// Gradients, edges and noise, so that it compresses, but not to nothing.
static inline unsigned char *picture(int width, int height, int channels) {
  unsigned char *pixels = (unsigned char *)malloc((size_t)width * height * channels);
  for (int i = 0; i < width * height * channels; i++) {
    int x = i / channels % width, y = i / channels / width;
    pixels[i] = (unsigned char)(x * (i % channels + 1) / 3 + (x / 40 + y / 30) % 2 * 70 + next_random() % 6);
  }
  return pixels;
}

#define REQUIRE(test) ((test) ? (void)0 : (fprintf(stderr, "failed: %s\n", #test), exit(1)))
