#include "counters.h"

#include <isl_ctx_private.h>

unsigned long lory_ctx_get_operations(isl_ctx *ctx) { return ctx->operations; }

void lory_ctx_set_operations(isl_ctx *ctx, unsigned long operations) { ctx->operations = operations; }

int lory_ctx_get_references(isl_ctx *ctx) { return ctx->ref; }
