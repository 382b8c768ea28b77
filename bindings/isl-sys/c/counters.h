/* Counters that a context keeps, but that isl's public interface does not show. */
#include <isl/ctx.h>

unsigned long lory_ctx_get_operations(isl_ctx *ctx);
void lory_ctx_set_operations(isl_ctx *ctx, unsigned long operations);
int lory_ctx_get_references(isl_ctx *ctx);
