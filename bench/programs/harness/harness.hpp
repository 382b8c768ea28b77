// Data, timing and output for the C++ programs of `bodies` and `pipelines`.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#define KERNEL [[gnu::noinline]]

inline std::uint32_t random_bits() {
  static std::uint32_t state = 1;
  return (state = state * 1664525u + 1013904223u) >> 8;
}

template <typename T> [[gnu::noinline]] std::vector<T> random_numbers(std::size_t count, double low, double high) {
  std::vector<T> numbers(count);
  for (T &number : numbers)
    number = low + (high - low) * (random_bits() / 16777259.0);
  return numbers;
}

template <typename T> void print_hash(const std::vector<T> &values) {
  unsigned long long hash = 0xcbf29ce484222325;
  for (std::size_t i = 0; i < values.size() * sizeof(T); i++)
    hash = (hash ^ reinterpret_cast<const unsigned char *>(values.data())[i]) * 0x100000001b3;
  std::printf("%016llx\n", hash);
}

template <typename Work> double timed(int times, Work work) {
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < times; i++)
    work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// `run` takes a size and a number of calls, and returns its seconds.
inline int run_cases(int argc, char **argv, double (*run)(int, int), volatile int size, int times) {
  double seconds = 0;
  if (argc > 1 && std::strcmp(argv[1], "small") == 0)
    for (volatile int small : {1, 2, 3, 7, 31, 33, 65, 130})
      seconds += run(small, 2);
  else
    seconds = run(size, times);
  return std::fprintf(stderr, "time: %.6f\n", seconds) < 0;
}
