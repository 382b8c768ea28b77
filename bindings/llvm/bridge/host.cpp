// Tells which LLVM has loaded the plugin. It may be any, so this uses nothing of it unless it is there.
#include "llvm/Config/abi-breaking.h"

#include <cstdint>
#include <dlfcn.h>

extern "C" {

// 0 if the host does not say.
uint32_t lory_host_version() {
  unsigned Major = 0;
  if (void *GetVersion = dlsym(RTLD_DEFAULT, "LLVMGetVersion"))
    reinterpret_cast<void (*)(unsigned *, unsigned *, unsigned *)>(GetVersion)(&Major, nullptr, nullptr);
  return Major;
}

// Each of these points to a variable that only an LLVM with that setting has. The build makes the reference weak.
bool lory_host_has_same_layouts() {
#if LLVM_ENABLE_ABI_BREAKING_CHECKS
  return llvm::VerifyEnableABIBreakingChecks;
#else
  return llvm::VerifyDisableABIBreakingChecks;
#endif
}
}
