#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;
typedef _Bool flag;
typedef int8_t i8;
typedef int16_t i16;
typedef unsigned _BitInt(7) u7;
typedef unsigned _BitInt(24) u24;
typedef unsigned _BitInt(37) u37;
typedef unsigned _BitInt(100) u100;
#ifdef __SIZEOF_INT128__
typedef unsigned __int128 u128;
#else
typedef unsigned _BitInt(128) u128;
#endif
typedef _Float16 f16;
typedef long double f80;

#define MEMBER(type, place, offset, ...) \
  ((struct __attribute__((__VA_ARGS__)) { type member; } *)((char *)&(place) + offset))->member
#define VIEW(type, place, offset) MEMBER(type, place, offset, may_alias)
#define UNALIGNED_VIEW(type, place, offset) MEMBER(type, place, offset, may_alias, packed)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define SWAP(a, b) do { __typeof__(a) held = a; a = b; b = held; } while (0)
#define SIGNED_MAX(type) (type)(INT64_MAX >> (64 - 8 * sizeof(type)))
#define MARGIN 4096
#define KERNEL __attribute__((noinline)) void
