#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define SWAP(a, b) do { __typeof__(a) held = a; a = b; b = held; } while (0)
#define SIGNED_MAX(type) (type)(INT64_MAX >> (64 - 8 * sizeof(type)))
#define MARGIN 4096
#define KERNEL __attribute__((noinline)) void
