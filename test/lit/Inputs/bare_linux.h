// As much of a C library as a traced kernel needs, so that another target needs none installed.
#include <stddef.h>

#ifdef __aarch64__
enum { SYS_WRITE = 64, SYS_EXIT = 93 };

static long system_call(long number, long a, long b, long c) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}
#define ENTRY
#elif defined(__i386__)
enum { SYS_WRITE = 4, SYS_EXIT = 1 };

static long system_call(long number, long a, long b, long c) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
  return number;
}
#define ENTRY __attribute__((force_align_arg_pointer))
#else
enum { SYS_WRITE = 1, SYS_EXIT = 60 };

static long system_call(long number, long a, long b, long c) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
}
#define ENTRY __attribute__((force_align_arg_pointer))
#endif

long write(int file, const void *data, size_t bytes) { return system_call(SYS_WRITE, file, (long)data, bytes); }

int main(void);

ENTRY void _start(void) { system_call(SYS_EXIT, main(), 0, 0); }
