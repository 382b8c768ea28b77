// Inlines a call together with all that its callee calls.
#include "bridge.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

// As `Expansion` in inlining.rs.
struct LoryExpansion {
  uint32_t Instructions, LoopDepth;
  uint64_t StackBytes;
  uint32_t Loops, Branches;
  bool HasFloats;
};

// Bounds the walk, and ends a recursion.
constexpr unsigned MaxCallDepth = 3;

static Function *definedCallee(const CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  return Callee && !Callee->isDeclaration() && !Callee->isInterposable() && !Call.isNoInline() ? Callee : nullptr;
}

// Such a call stays, and ends no region.
static bool isHarmless(const CallBase &Call) {
  bool TakesNumbers = none_of(Call.args(), [](const Use &Argument) { return Argument->getType()->isPointerTy(); });
  return isa<IntrinsicInst>(Call) || Call.doesNotReturn() ||
         (Call.willReturn() && (Call.onlyReadsMemory() || (TakesNumbers && Call.onlyWritesMemory())));
}

// Inlining could bring such a product to another sum, or a constant to a product, and so change the rounding.
static bool mayRoundOtherwise(const Instruction &I) {
  if (const auto *Call = dyn_cast<CallBase>(&I); Call && !isHarmless(*Call))
    return any_of(Call->args(), [](const Use &Argument) { return isa<ConstantFP>(Argument); });
  return isa<FPMathOperator>(I) && I.hasAllowContract() && !I.hasAllowReassoc();
}

// A callee for fewer features would start to fuse its products.
static bool areCompiledAlike(const LoryHost &Host, Function &Callee) {
  auto IsSame = [&](StringRef Name) { return Host.F->getFnAttribute(Name) == Callee.getFnAttribute(Name); };
  const TargetLibraryInfo &Library = Host.Analyses->getResult<TargetLibraryAnalysis>(Callee);
  return IsSame("target-cpu") && IsSame("target-features") && AttributeFuncs::areInlineCompatible(*Host.F, Callee) &&
         Host.get<TargetIRAnalysis>().areInlineCompatible(Host.F, &Callee) &&
         Host.get<TargetLibraryAnalysis>().areInlineCompatible(Library, /*AllowCallerSuperset=*/false);
}

static bool measure(const LoryHost &Host, const CallBase &Call, unsigned CallDepth, unsigned LoopDepth, uint32_t Limit,
                    LoryExpansion &Total) {
  Function *Callee = definedCallee(Call);
  if (!Callee || Callee == Host.F || CallDepth == MaxCallDepth)
    return false;
  Total.Instructions += Callee->getInstructionCount();
  // Most callees fail here, before any analysis of theirs is needed.
  auto IsOpaque = [](const Instruction &I) {
    const auto *Inner = dyn_cast<CallBase>(&I);
    return Inner && !definedCallee(*Inner) && !isHarmless(*Inner);
  };
  if (any_of(instructions(*Callee), IsOpaque) || Total.Instructions > Limit || !areCompiledAlike(Host, *Callee) ||
      !isInlineViable(*Callee).isSuccess())
    return false;
  const LoopInfo &Loops = Host.Analyses->getResult<LoopAnalysis>(*Callee);
  return all_of(instructions(*Callee), [&](const Instruction &I) {
    unsigned Depth = LoopDepth + Loops.getLoopDepth(I.getParent());
    Total.LoopDepth = std::max(Total.LoopDepth, Depth);
    Total.Branches += I.isTerminator() && I.getNumSuccessors() > 1;
    Total.Loops += I.isTerminator() && Loops.isLoopHeader(I.getParent());
    Total.HasFloats |= isa<BinaryOperator, IntrinsicInst>(I) && I.getType()->isFloatingPointTy();
    if (const auto *Slot = dyn_cast<AllocaInst>(&I)) {
      std::optional<TypeSize> Size = Slot->getAllocationSize(I.getDataLayout());
      if (!Size || Size->isScalable() || !Slot->isStaticAlloca())
        return false;
      Total.StackBytes += Size->getFixedValue();
    }
    const auto *Inner = dyn_cast<CallBase>(&I);
    return !mayRoundOtherwise(I) &&
           (!Inner || isHarmless(*Inner) || measure(Host, *Inner, CallDepth + 1, Depth, Limit, Total));
  });
}

extern "C" {

// What Call would become, unless it would keep a call with unknown effects or have over Limit instructions.
bool lory_measure_inlining(const LoryHost *Host, const CallBase *Call, uint32_t Limit, LoryExpansion *Out) {
  return !mayRoundOtherwise(*Call) && measure(*Host, *Call, 0, 0, Limit, *Out);
}

// Whether Accepts does so for the expansion of any call, given the number of loops around that.
bool lory_has_expansion(const LoryHost *Host, uint32_t Limit, bool (*Accepts)(const LoryExpansion *, uint32_t)) {
  return any_of(instructions(*Host->F), [&](Instruction &I) {
    LoryExpansion Found{};
    auto *Call = dyn_cast<CallBase>(&I);
    Function *Callee = Call ? definedCallee(*Call) : nullptr;
    uint32_t Depth = Callee ? Host->get<LoopAnalysis>().getLoopDepth(I.getParent()) : 0;
    return Callee && (Depth > 0 || Callee->size() > 1) && lory_measure_inlining(Host, Call, Limit, &Found) &&
           Accepts(&Found, Depth);
  });
}

// The arrays that caller and callee share then become values.
void lory_inline(const LoryHost *Host, CallBase **Calls, size_t Count) {
  SmallVector<CallBase *> Pending(ArrayRef<CallBase *>(Calls, Count));
  while (!Pending.empty()) {
    InlineFunctionInfo Info;
    InlineFunction(*Pending.pop_back_val(), Info, /*MergeAttributes=*/true);
    copy_if(Info.InlinedCallSites, std::back_inserter(Pending),
            [](CallBase *Inner) { return !isHarmless(*Inner) && definedCallee(*Inner); });
  }
  Host->Analyses->invalidate(*Host->F, PreservedAnalyses::none());
  Host->Analyses->invalidate(*Host->F, SROAPass(SROAOptions::PreserveCFG).run(*Host->F, *Host->Analyses));
  Host->Analyses->invalidate(*Host->F, EarlyCSEPass(/*UseMemorySSA=*/true).run(*Host->F, *Host->Analyses));
}

// Call must have passed lory_measure_inlining.
void lory_visit_callee(const LoryHost *Host, const CallBase *Call, void (*Work)(void *, const LoryHost *), void *Context) {
  LoryHost Callee{Call->getCalledFunction(), Host->Analyses};
  Work(Context, &Callee);
}
}
