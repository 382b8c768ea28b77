// Spends known amounts of processor time in three nests, however fast or busy the machine is.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void product(int n, double *c, double *a, double *b) {
  for (int i = 0; i < n; i++) // <b>product</b>
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}

__attribute__((noinline)) void noise(int rows, int columns, double *a) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      a[i * columns + j] = rand_r(&(unsigned){j});
}

// It gains at short lengths, so that only the count of iterations keeps it from its new loops.
__attribute__((noinline)) void quotients(int n, double *a) {
  for (int j = 0; j < n; j++)
    for (int i = 1; i < n; i++)
      a[i * n + j] /= a[(i - 1) * n + j] + 1;
}

__attribute__((noinline)) void never(int n, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[j * n + i] += i;
}

static long milliseconds_of(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The thread's clock takes a system call. On a busy machine, many of those would end each time slice before a tick.
static long milliseconds(void) {
  static _Thread_local long last_asked, spent;
  long now = milliseconds_of(CLOCK_MONOTONIC);
  if (now - last_asked >= 8)
    last_asked = now, spent = milliseconds_of(CLOCK_THREAD_CPUTIME_ID);
  return spent;
}

#define FOR_MILLISECONDS(count) for (long end = milliseconds_of(CLOCK_THREAD_CPUTIME_ID) + (count); milliseconds() < end;)

static volatile int size = 120, tiny = 2;
static double *matrix(void) { return calloc(size * size, sizeof(double)); }

static void *multiply(void *count) {
  double *c = matrix(), *a = matrix();
  FOR_MILLISECONDS((long)count) product(size, c, a, a);
  return 0;
}

static void make_noise(long count) {
  double *a = matrix();
  FOR_MILLISECONDS(count) noise(size, 30, a), noise(size, 90, a);
}

static void *make_little_noise(void *a) {
  for (int i = 0; i < 8; i++)
    noise(size, size, a);
  return 0;
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  double *a = matrix(), *b = matrix();
  if (!strcmp(mode, "threads")) {
    pthread_t threads[3];
    pthread_create(threads, 0, multiply, (void *)100), pthread_create(threads + 1, 0, multiply, (void *)100);
    pthread_create(threads + 2, 0, multiply, (void *)100);
    make_noise(100);
    pthread_join(threads[0], 0), pthread_join(threads[1], 0), pthread_join(threads[2], 0);
  } else if (!strcmp(mode, "brief")) {
    // Each thread ends long before a tick is due.
    for (int i = 0; i < 3000; i++) {
      pthread_t thread;
      pthread_create(&thread, 0, make_little_noise, a), pthread_join(thread, 0);
    }
  } else if (!strcmp(mode, "fork")) {
    make_noise(100);
    if (fork() == 0)
      multiply((void *)300), abort();
    wait(0);
  } else if (!strcmp(mode, "exec")) {
    make_noise(100);
    execl(argv[0], argv[0], "product", NULL);
  } else if (!strcmp(mode, "product")) {
    multiply((void *)300);
  } else if (!strcmp(mode, "overlap")) {
    product(size, a, a, b);
  } else if (!strcmp(mode, "tiny")) {
    product(tiny, a, b, b);
  } else if (!strcmp(mode, "few")) {
    quotients(tiny + 58, a);
  } else if (!strcmp(mode, "both")) {
    product(tiny, a, b, b), product(size, a, b, b);
  } else if (!strcmp(mode, "fail")) {
    make_noise(10);
    return 3;
  } else if (!strcmp(mode, "never")) {
    never(size, a);
  } else {
    make_noise(100), multiply((void *)300);
  }
  puts("finished");
}
