// Keeps true what LLVM holds about a function that has gained new code.
#include "bridge.h"
#include "functions.h"

#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

// For a function or a call.
static AttributeList weakened(AttributeList Attributes, LLVMContext &Context, bool UsesLibraries) {
  Attributes = Attributes.removeFnAttribute(Context, Attribute::Speculatable);
  if (UsesLibraries) {
    for (auto Kind : {Attribute::Memory, Attribute::NoSync, Attribute::NoFree})
      Attributes = Attributes.removeFnAttribute(Context, Kind);
  } else if (Attributes.hasFnAttr(Attribute::Memory)) {
    // Prefetches and the declarations of alias scopes count as accesses to inaccessible memory.
    MemoryEffects Effects = Attributes.getMemoryEffects() | MemoryEffects::inaccessibleMemOnly();
    Attributes = Attributes.addFnAttribute(Context, Attribute::getWithMemoryEffects(Context, Effects));
  }
  return Attributes;
}

// Whether F passes on or stores an address within one of the variables that GlobalsAA tracks.
static bool publishesInternalGlobal(const Function &F) {
  auto IsWithinOne = [](const Value *V) {
    SmallVector<const Value *> Objects;
    if (V->getType()->isPointerTy())
      getUnderlyingObjects(V, Objects, nullptr, /*MaxLookup=*/0);
    return any_of(Objects, [](const Value *Object) {
      const auto *Global = dyn_cast<GlobalVariable>(Object);
      return Global && Global->hasLocalLinkage();
    });
  };
  return any_of(instructions(F), [&](const Instruction &I) {
    if (const auto *Call = dyn_cast<CallInst>(&I)) {
      const Function *Callee = Call->getCalledFunction();
      return Callee && Callee->hasFnAttribute(LoryOutlinedAttribute) && any_of(Call->args(), IsWithinOne);
    }
    return isa<StoreInst, InsertValueInst>(I) && IsWithinOne(I.getOperand(isa<StoreInst>(I) ? 0 : 1));
  });
}

extern "C" {

// Admits the effects of new code in the attributes of the function, of all that call it, and of those calls.
void lory_admit_effects(const LoryHost *Host, bool UsesLibraries) {
  LLVMContext &Context = Host->F->getContext();
  SetVector<Function *> Stale;
  for (Function *F : lory::withCallers(*Host->F)) {
    AttributeList Old = F->getAttributes();
    F->setAttributes(weakened(Old, Context, UsesLibraries));
    for (CallBase *Call : lory::callsOf(*F)) {
      AttributeList OldOfCall = Call->getAttributes();
      Call->setAttributes(weakened(OldOfCall, Context, UsesLibraries));
      if (F->getAttributes() != Old || Call->getAttributes() != OldOfCall)
        Stale.insert(Call->getFunction());
    }
  }
  Stale.remove(Host->F);
  for (Function *Caller : Stale)
    Host->Analyses->invalidate(*Caller, PreservedAnalyses::none());
}

// GlobalsAA outlives every function pass. It holds which variables never have their address taken, and which functions
// only read or only write. It is computed again in place, as other analyses point to it; that reads the whole module,
// so it is done only if one of those facts may have changed.
void lory_update_globals_analysis(const LoryHost *Host, Function **Outlined, size_t Count, bool UsesLibraries) {
  Module &M = *Host->F->getParent();
  GlobalsAAResult *Globals = Host->get<ModuleAnalysisManagerFunctionProxy>().getCachedResult<GlobalsAA>(M);
  if (!Globals)
    return;
  bool GainsEffects = UsesLibraries && Globals->getMemoryEffects(Host->F) != MemoryEffects::unknown();
  if (!GainsEffects && !publishesInternalGlobal(*Host->F) &&
      none_of(ArrayRef(Outlined, Count), [](const Function *F) { return publishesInternalGlobal(*F); }))
    return;
  auto LibraryOf = [Analyses = Host->Analyses](Function &F) -> const TargetLibraryInfo & {
    return Analyses->getResult<TargetLibraryAnalysis>(F);
  };
  CallGraph Calls(M);
  Globals->~GlobalsAAResult();
  new (Globals) GlobalsAAResult(GlobalsAAResult::analyzeModule(M, LibraryOf, Calls));
}

// Within a funclet, a call that does not name the funclet's pad is taken for unreachable.
void lory_add_funclet_bundles(Function *F) {
  if (!F->hasPersonalityFn() || !isScopedEHPersonality(classifyEHPersonality(F->getPersonalityFn())))
    return;
  DenseMap<BasicBlock *, ColorVector> Funclets = colorEHFunclets(*F);
  for (Instruction &I : make_early_inc_range(instructions(*F))) {
    auto *Call = dyn_cast<CallInst>(&I);
    const ColorVector &Heads = Funclets[I.getParent()];
    if (!Call || isa<IntrinsicInst>(Call) || Call->getOperandBundle(LLVMContext::OB_funclet) || Heads.size() != 1)
      continue;
    Value *Pad = &*Heads.front()->getFirstNonPHIIt();
    if (!isa<FuncletPadInst>(Pad))
      continue;
    CallBase *Bundled = CallBase::addOperandBundle(Call, LLVMContext::OB_funclet, OperandBundleDef("funclet", Pad),
                                                   Call->getIterator());
    Bundled->copyMetadata(*Call);
    Call->replaceAllUsesWith(Bundled);
    Call->eraseFromParent();
  }
}

void lory_invalidate_analyses(const LoryHost *Host) { Host->Analyses->invalidate(*Host->F, PreservedAnalyses::none()); }
}
