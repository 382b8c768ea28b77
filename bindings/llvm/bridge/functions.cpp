// New functions, and the callers of old ones.
#include "functions.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

// Whether Attr says how code is generated, rather than what one function does or how it is entered.
static bool isInherited(Attribute Attr) {
  if (Attr.isStringAttribute()) {
    static constexpr StringLiteral OfEntryPoints[] = {"interrupt",    "signal",           "thunk",
                                                      "alloc-family", "wasm-export-name", "cmse_nonsecure_entry"};
    StringRef Name = Attr.getKindAsString();
    return !is_contained(OfEntryPoints, Name) && !Name.starts_with("instrument-function");
  }
  static constexpr StringLiteral OfCode[] = {
      "uwtable",   "noredzone", "noimplicitfloat", "null_pointer_is_valid", "strictfp",
      "ssp",       "sspstrong", "sspreq",          "fn_ret_thunk_extern",   "vscale_range",
      "safestack", "noprofile", "skipprofile",     "shadowcallstack",       "speculative_load_hardening",
      "hot",       "cold",      "mustprogress"};
  StringRef Name = Attribute::getNameFromAttrKind(Attr.getKindAsEnum());
  return is_contained(OfCode, Name) || Name.contains("sanitize");
}

Function *lory::createFunctionLike(Function &Model, FunctionType *Ty, const Twine &Name) {
  Function *New = Function::createWithDefaultAttr(Ty, GlobalValue::InternalLinkage, Model.getAddressSpace(), Name,
                                                  Model.getParent());
  for (Attribute Attr : make_filter_range(Model.getAttributes().getFnAttrs(), isInherited))
    New->addFnAttr(Attr);
  New->setDoesNotThrow();
  return New;
}

SmallVector<CallBase *> lory::callsOf(Function &F) {
  SmallVector<CallBase *> Calls;
  SmallVector<Value *> Names{&F};
  while (!Names.empty())
    for (Use &U : Names.pop_back_val()->uses()) {
      if (auto *Call = dyn_cast<CallBase>(U.getUser()); Call && Call->isCallee(&U))
        Calls.push_back(Call);
      else if (isa<GlobalAlias>(U.getUser()))
        Names.push_back(U.getUser());
    }
  return Calls;
}

SetVector<Function *> lory::withCallers(Function &F) {
  SetVector<Function *> All;
  All.insert(&F);
  for (size_t Index = 0; Index < All.size(); ++Index)
    for (CallBase *Call : callsOf(*All[Index]))
      All.insert(Call->getFunction());
  return All;
}

extern "C" {

// A function without a body, arguments or a result.
Function *lory_create_procedure(Function *Model, const char *Name) {
  return lory::createFunctionLike(*Model, FunctionType::get(Type::getVoidTy(Model->getContext()), false), Name);
}

void lory_run_at_load(Function *F) {
  // The priorities up to 100 are the implementation's, so this comes before the program's own constructors.
  const int Priority = 100;
  appendToGlobalCtors(*F->getParent(), F, Priority);
}
}
