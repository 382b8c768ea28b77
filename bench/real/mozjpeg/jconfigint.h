#define INLINE inline
#define THREAD_LOCAL _Thread_local
#define FALLTHROUGH
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
#define PACKAGE_NAME "mozjpeg"
#define VERSION ""
#define BUILD ""
