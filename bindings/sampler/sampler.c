// Samples which loop nest each thread of a program is in. A program that was built with -lory-profile loads this
// library if `lory profile` runs it.
//
// Timing each entry would cost more than a small nest takes. So a probe only writes its site's number to a
// thread-local word, and a timer on the thread's processor time adds that time to whichever site it finds there.
//
// A probe calls `visit`, with its loops' trip counts, the first time that it is reached and while its thread's gate is
// open. Each tick opens the gate for a few visits. Large nests are thus seen on every entry, and small ones now and then.
//
// All processes add to one table in a shared file, so nothing is lost when a process crashes or is killed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
  // Unlike SIGPROF, it does no harm when it arrives after an exec, or after the program has reset its handlers.
  TICK_SIGNAL = SIGURG,
  // The kernel looks at the timer only on its own tick, so this means each of those.
  TIMER_NANOSECONDS = 1000,
  VISITS_PER_TICK = 32,
  // So that a run too short for a tick still shows all its sizes.
  FIRST_VISITS = 4096,
  // A library that is opened with RTLD_LOCAL has a marker of its own.
  MAX_MARKERS = 8,
  OUTSIDE = 0,
};

// These two are the program's. plugin/profiling/probes.rs lays them out.
struct Site {
  _Atomic uint32_t slot;
  uint32_t loops;
  const char *subject, *probe;
  // For each loop, its trip counts in the first and the last iteration of the loops around it. Negative if unknown.
  _Atomic int64_t trips[][2];
};

struct Marker {
  volatile uint32_t slot;
  // Open when zero.
  volatile uint32_t gate;
};

// src/lib.rs reads these two.
struct Slot {
  _Atomic uint64_t nanoseconds, text_start, text_bytes;
  // The least is inverted, so that a new slot's zeros mean "not seen".
  struct {
    _Atomic uint64_t inverted_least, most;
  } trips[MAX_LOOPS];
};

struct Table {
  _Atomic uint64_t text_used, has_overflowed;
  // Zero for a free slot. They stand apart, so that the reader need not load the free slots.
  _Atomic uint64_t keys[SLOTS];
  struct Slot slots[SLOTS];
  char text[TEXT_BYTES];
};

struct Thread {
  // The executable's comes first, since it calls the libraries. Any may be null.
  struct Marker *volatile markers[MAX_MARKERS];
  volatile int visits_left;
  bool is_watched, has_timer, has_ticked;
  timer_t timer;
  uint64_t sampled_until;
};

static struct Table *table;
static pthread_key_t thread_end;
static uint64_t kernel_tick_nanoseconds;
static void *executable_base;
// In any other model, a first access could call malloc, whose own loops may be what is visited.
static _Thread_local struct Thread thread __attribute__((tls_model("initial-exec")));

static uint64_t thread_time(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void tick(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  if (info->si_code != SI_TIMER || !thread.has_timer)
    return;
  uint32_t slot = OUTSIDE;
  for (int index = 0; index < MAX_MARKERS; index++) {
    struct Marker *marker = thread.markers[index];
    if (!marker)
      continue;
    if (marker->slot != OUTSIDE)
      slot = marker->slot % SLOTS;
    marker->gate = 0;
  }
  thread.visits_left = VISITS_PER_TICK;
  uint64_t now = thread_time(), elapsed = now - thread.sampled_until;
  // The time after a thread's last tick is never sampled, nor is a thread that ends before its first. Counting the
  // first tick as a whole one makes up for both, on average.
  if (!thread.has_ticked && elapsed < kernel_tick_nanoseconds)
    elapsed = kernel_tick_nanoseconds;
  table->slots[slot].nanoseconds += elapsed;
  thread.sampled_until = now;
  thread.has_ticked = true;
}

static void start_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif
  event.sigev_notify_thread_id = syscall(SYS_gettid);
  thread.is_watched = true;
  thread.has_ticked = false;
  thread.visits_left = FIRST_VISITS;
  thread.sampled_until = thread_time();
  thread.has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread.timer) == 0;
  if (!thread.has_timer)
    return;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, TICK_SIGNAL);
  pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
  pthread_setspecific(thread_end, &thread);
  struct timespec period = {.tv_nsec = TIMER_NANOSECONDS};
  timer_settime(thread.timer, 0, &(struct itimerspec){period, period}, NULL);
}

static void stop_timer(void *unused) {
  (void)unused;
  if (thread.has_timer)
    timer_delete(thread.timer);
  thread.has_timer = false;
}

// A child inherits its thread's markers, but no timer.
static void restart_in_child(void) {
  if (thread.is_watched)
    start_timer();
}

static void *object_base(const void *address) {
  Dl_info object;
  return dladdr(address, &object) ? object.dli_fbase : NULL;
}

static void watch(const struct Site *site, struct Marker *marker) {
  for (int index = 0; index < MAX_MARKERS; index++)
    if (thread.markers[index] == marker)
      return;
  int index = object_base(site) == executable_base ? 0 : 1;
  while (index < MAX_MARKERS && thread.markers[index])
    index++;
  if (index == MAX_MARKERS) {
    table->has_overflowed = true;
    return;
  }
  thread.markers[index] = marker;
  if (!thread.is_watched)
    start_timer();
}

// FNV-1a.
static uint64_t hash(uint64_t state, const char *text) {
  for (; *text; text++)
    state = (state ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
  return state;
}

static void describe(struct Slot *slot, const struct Site *site) {
  size_t subject_bytes = strlen(site->subject) + 1, bytes = subject_bytes + strlen(site->probe);
  uint64_t start = atomic_fetch_add(&table->text_used, bytes);
  if (start + bytes > TEXT_BYTES) {
    table->has_overflowed = true;
    return;
  }
  memcpy(table->text + start, site->subject, subject_bytes);
  memcpy(table->text + start + subject_bytes, site->probe, bytes - subject_bytes);
  slot->text_start = start;
  slot->text_bytes = bytes;
}

// Sites with the same description share a slot, in whichever process and object they are.
static uint32_t find_slot(const struct Site *site) {
  uint64_t key = hash(hash(UINT64_C(0xcbf29ce484222325), site->subject), site->probe) | UINT64_C(1) << 63;
  for (uint32_t step = 0; step < SLOTS; step++) {
    uint32_t index = (key + step) % SLOTS;
    if (index == OUTSIDE)
      continue;
    uint64_t found = 0;
    if (atomic_compare_exchange_strong(&table->keys[index], &found, key))
      describe(&table->slots[index], site);
    if (found == 0 || found == key)
      return index;
  }
  table->has_overflowed = true;
  return OUTSIDE;
}

static void raise_to(_Atomic uint64_t *greatest, uint64_t value) {
  uint64_t known = atomic_load_explicit(greatest, memory_order_relaxed);
  while (known < value && !atomic_compare_exchange_weak(greatest, &known, value))
    ;
}

static void visit(struct Site *site, struct Marker *marker) {
  int program_errno = errno;
  watch(site, marker);
  if (site->slot == 0)
    site->slot = KNOWN | find_slot(site);
  struct Slot *slot = &table->slots[site->slot % SLOTS];
  for (uint32_t loop = 0; loop < site->loops && loop < MAX_LOOPS; loop++)
    for (int end = 0; end < 2; end++) {
      int64_t trips = atomic_load_explicit(&site->trips[loop][end], memory_order_relaxed);
      if (trips >= 0) {
        raise_to(&slot->trips[loop].inverted_least, ~(uint64_t)trips);
        raise_to(&slot->trips[loop].most, trips);
      }
    }
  if (thread.visits_left > 0)
    thread.visits_left--;
  else
    marker->gate = KNOWN;
  errno = program_errno;
}

static void open_table(void) {
  const char *path = secure_getenv(TABLE_VARIABLE);
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0)
    return;
  bool is_table = lseek(file, 0, SEEK_END) == sizeof *table;
  void *mapped = is_table ? mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  if (mapped == MAP_FAILED || pthread_key_create(&thread_end, stop_timer) != 0)
    return;
  table = mapped;
  executable_base = object_base((void *)getauxval(AT_PHDR));
  struct timespec resolution = {0};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  kernel_tick_nanoseconds = resolution.tv_nsec;
  sigaction(TICK_SIGNAL, &(struct sigaction){.sa_sigaction = tick, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  pthread_atfork(NULL, NULL, restart_in_child);
}

// Each object file with probes calls this as it is loaded, with the variable that its probes call through.
void ATTACH(void (**callback)(struct Site *, struct Marker *)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int program_errno = errno;
  pthread_once(&once, open_table);
  if (table) {
    // A tick writes to the library's marker, so the library has to stay loaded.
    Dl_info owner;
    if (dladdr(callback, &owner) && !dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
      dlerror();
    *callback = visit;
  }
  errno = program_errno;
}
