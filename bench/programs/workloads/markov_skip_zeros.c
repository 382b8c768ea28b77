// Steps of a Markov chain, for many distributions at once. Idiom: a state whose probability is zero is
// skipped, with `continue`. With odd sizes there is one.
#include "../textbook/harness.h"

KERNEL advance_kernel(size_t chains, size_t states, const float *now, const float *transition, float *next) {
  for (size_t c = 0; c < chains; c++)
    for (size_t from = 0; from < states; from++) {
      float p = now[c * states + from];
      if (!p) continue;
      for (size_t to = 0; to < states; to++)
        next[c * states + to] += p * transition[from * states + to];
    }
}

static void run(int chains, int states) {
  long count = (long)chains * states;
  float *present = floats(count), *transition = floats((long)states * states), *next = floats(count);
  if (chains % 2 && states % 2) present[count / 2] = 0;
  TIMED(advance_kernel(chains, states, present, transition, next));
  print_hash(next, 4 * count);
}

MAIN(1200, 1100)
