// Each call runs three times. First the reference copy runs on roomy arrays, and notes what it touches. Then it and the
// kernel each run on arrays that hold only that much, beside a page that faults.
#include <errno.h>
#include <fenv.h>
#include <float.h>

enum content {
  Data,
  Hazards,   // Floats that raise an exception unless a guard keeps them away.
  Indices,
  Sentinels, // Indices, and negative numbers that are none.
  Offsets    // They ascend, as those of a sparse matrix's rows do.
};
struct array { const char *layout; enum content content; };
enum floats { ORDINARY, TIED, SPECIAL };
struct call { int n, m, rows; enum floats floats; int overlaps; };
typedef void caller(int is_tested, void **arrays, const struct call *call);

static const struct call calls[] = {
  {0, 3, 1}, {1, 1, 2}, {7, 0, 1}, {33, 2, 0}, {37, 14, 2}, {64, 5, 1, TIED}, {131, 3, 3, SPECIAL}, {301, 7, 1},
  {256, 17, 1, SPECIAL}, {97, 20, 1, TIED}, {75, 4, 2, ORDINARY, 1}, {128, 1, 1, TIED, 1}, {53, 13, 1, SPECIAL, 1},
};

enum { MOST_ARRAYS = 56, ROOM = 1 << 21, PAGE = 4096, EXCEPTIONS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };
// An array's index 0 is in the middle of its room. Arrays that overlap share the room of the first.
static _Alignas(8) char rooms[MOST_ARRAYS][2 * ROOM];
static struct extent { struct array array; long size, first, end; int room, shift; } extents[MOST_ARRAYS];
static const struct call *current;
static u64 call_seed;

HARNESS u64 mix(u64 a, u64 b) {
  u64 bits = (a + b + 1) * 0x9e3779b97f4a7c15u;
  bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93u;
  return bits ^ bits >> 32;
}

HARNESS long field_bytes(char letter) {
  letter |= 'a' - 'A';
  return letter == 'b' ? 1 : letter == 'h' ? 2 : letter == 'i' || letter == 'f' ? 4 : 8;
}

#define ALIGNED(offset, bytes) (((offset) + (bytes) - 1) & -(bytes))

HARNESS long element_bytes(const char *layout) {
  long offset = 0, widest = 1;
  for (; *layout; layout++) {
    long bytes = field_bytes(*layout);
    offset = ALIGNED(offset, bytes) + bytes, widest = MAX(widest, bytes);
  }
  return ALIGNED(offset, widest);
}

HARNESS f64 random_float(u64 bits, enum content content, f64 huge) {
  static const f64 specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, -NAN}, ties[] = {0.0, -0.0, 0.5, -0.5, 1, -1};
  if (content == Hazards && bits % 4 == 0) return bits & 4 ? (bits & 8 ? 0.0 : -0.0) : bits & 8 ? huge : -huge;
  if (current->floats == SPECIAL && bits % 29 == 0) return specials[(bits >> 8) % 6];
  return current->floats == TIED ? ties[(bits >> 8) % 6] : (int64_t)bits * 0x1p-63;
}

HARNESS u64 random_integer(u64 bits, enum content content, long index, long bytes) {
  u64 spread = call_seed % 3 ? current->n + 1 : 5, entry = (bits >> 8) % spread;
  switch (content) {
  case Indices: return entry;
  case Sentinels: return bits % 4 ? entry : bits & 4 ? -1 : INT32_MIN;
  case Offsets: return 5 * index + bits % 6;
  default: return bits % 16 == 0 ? (u64)1 << (8 * bytes - 1) : bits % 16 < 5 ? (bits >> 8) % 4 - 1 : bits >> 4 | bits << 60;
  }
}

// An element's contents depend only on its index, so that all three runs see the same.
HARNESS void fill(int room, char *origin, long first, long end) {
  struct extent *extent = &extents[room];
  for (long index = first; index < end; index++) {
    char *element = origin + index * extent->size;
    u64 bits = mix(call_seed + room * ROOM, index);
    long offset = 0;
    for (const char *field = extent->array.layout; *field; field++, bits = mix(bits, 0)) {
      long bytes = field_bytes(*field);
      offset = ALIGNED(offset, bytes);
      if (*field == 'f') *(f32 *)(element + offset) = random_float(bits, extent->array.content, FLT_MAX);
      else if (*field == 'd') *(f64 *)(element + offset) = random_float(bits, extent->array.content, DBL_MAX);
      else memcpy(element + offset, &(u64){random_integer(bits, extent->array.content, index, bytes)}, bytes);
      offset += bytes;
    }
  }
}

// C leaves the bits of NaNs and of padding open.
HARNESS void normalize(struct extent *extent, char *origin) {
  if (!extent->array.layout[1] && !strchr("fd", *extent->array.layout)) return;
  for (long index = extent->first; index < extent->end; index++) {
    char *element = origin + index * extent->size;
    long offset = 0;
    for (const char *field = extent->array.layout; *field; field++) {
      long bytes = field_bytes(*field);
      while (offset & (bytes - 1)) element[offset++] = 0;
      if (*field == 'f' && isnan(*(f32 *)(element + offset))) *(f32 *)(element + offset) = NAN;
      if (*field == 'd' && isnan(*(f64 *)(element + offset))) *(f64 *)(element + offset) = NAN;
      offset += bytes;
    }
    while (offset < extent->size) element[offset++] = 0;
  }
}

static int is_measuring;

// Widens an array's extent to an element, and fills what that adds.
HARNESS void *touch(void *array, void *element) {
  if (!is_measuring) return element;
  int room = ((char *)array - (char *)rooms) / sizeof *rooms;
  struct extent *extent = &extents[room];
  char *origin = rooms[room] + ROOM;
  long offset = (char *)element - origin, index = offset / extent->size;
  if (labs(offset) + extent->size > ROOM) abort();
  if (extent->first == extent->end) extent->first = extent->end = index;
  if (index < extent->first) fill(room, origin, index, extent->first), extent->first = index;
  if (index >= extent->end) fill(room, origin, extent->end, index + 1), extent->end = index + 1;
  return element;
}

#undef AT
#define AT(array, index) (*(__typeof__(&*array))touch(array, &array[index]))

HARNESS void clear_status(void) { errno = 0, feclearexcept(FE_ALL_EXCEPT); }

// Overlapping arrays have the same type, and start up to nine elements apart.
HARNESS void choose_rooms(const struct array *arrays, int count, int overlaps) {
  for (int own = 0; own < count; own++) {
    extents[own] = (struct extent){arrays[own], element_bytes(arrays[own].layout), .room = own};
    for (int other = 0; overlaps && other < own; other++) {
      u64 bits = mix(call_seed, own * MOST_ARRAYS + other);
      int is_alike = arrays[own].content == arrays[other].content && !strcmp(arrays[own].layout, arrays[other].layout);
      if (is_alike && bits % 3 == 0) extents[own].room = extents[other].room, extents[own].shift = (int)((bits >> 8) % 19) - 9;
    }
  }
}

struct outcome { u64 hash; int error, exceptions; };

HARNESS struct outcome run(caller *call, int is_tested, int count, int at_end) {
  char *origins[MOST_ARRAYS];
  void *arrays[MOST_ARRAYS];
  start_call(at_end);
  for (int own = 0; own < count; own++) {
    struct extent *extent = &extents[own];
    if (is_measuring) origins[own] = rooms[own] + ROOM;
    else if (extent->room == own) {
      // The array's pointer must stay within its mapping, of which the faulting pages are part.
      long reach = PAGE / extent->size - 10;
      extent->first = MIN(extent->first, reach), extent->end = MAX(extent->end, -reach);
      origins[own] = (char *)allocate(KIND_u64, (extent->end - extent->first) * extent->size) - extent->first * extent->size;
      fill(own, origins[own], extent->first, extent->end);
    }
    arrays[own] = origins[extent->room] + extent->shift * extent->size;
  }
  // What is watched from here on must not depend on how much was allocated.
  seed = call_seed;
  watch(KIND_f64, real_results, sizeof real_results);
  watch(KIND_u64, integer_results, sizeof integer_results);
  call(is_tested, arrays, current);
  struct outcome outcome = {0, math_errhandling & MATH_ERRNO ? errno : 0, fetestexcept(EXCEPTIONS)};
  for (int own = 0; own < count && !is_measuring; own++)
    if (extents[own].room == own) normalize(&extents[own], origins[own]);
  hash = 0;
  finish_call();
  outcome.hash = hash;
  return outcome;
}

HARNESS void compare(const char *name, caller *call, u64 data_seed, int may_overlap, const struct array *arrays) {
  int count = 0;
  while (arrays[count].layout) count++;
  if (count > MOST_ARRAYS) abort();
  for (int number = 0; number < sizeof calls / sizeof *calls; number++) {
    current = &calls[number], call_seed = mix(data_seed, number);
    int at_end = call_seed >> 20 & 1;
    choose_rooms(arrays, count, may_overlap && current->overlaps);
    is_measuring = 1, run(call, 0, count, at_end), is_measuring = 0;
    struct outcome expected = run(call, 0, count, at_end), actual = run(call, 1, count, at_end);
    if (actual.hash != expected.hash) printf("%s, call %d: other memory, %016llx\n", name, number, (unsigned long long)actual.hash);
    if (actual.error != expected.error) printf("%s, call %d: errno %d, not %d\n", name, number, actual.error, expected.error);
    // In C, ordering a NaN is invalid, but the reference copy's instructions are quiet about it.
    int extra = current->floats == SPECIAL ? 0 : actual.exceptions & ~expected.exceptions;
    if (extra) printf("%s raises an exception that its source does not\n", name);
    if (extra) fprintf(stderr, "%s, call %d: exceptions %#x\n", name, number, extra);
  }
}
