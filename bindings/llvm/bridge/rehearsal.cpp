// Runs later passes on a copy of the function, to see what they will do.
#include "bridge.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Vectorize/LoopVectorize.h"
#include "llvm/Transforms/Vectorize/SLPVectorizer.h"

using namespace llvm;

namespace {

struct Silence : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
};

// Hears the loop vectorizer's remarks, which alone say how wide a loop has become.
struct WidthListener : DiagnosticHandler {
  function_ref<void(const Value *, uint32_t)> Heard;

  explicit WidthListener(function_ref<void(const Value *, uint32_t)> Heard) : Heard(Heard) {}
  bool isAnyRemarkEnabled() const override { return true; }
  bool isPassedOptRemarkEnabled(StringRef) const override { return true; }

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    if (const auto *Remark = dyn_cast<OptimizationRemark>(&Info))
      for (const auto &Argument : Remark->getArgs())
        if (uint32_t Lanes; Argument.Key == "VectorizationFactor")
          // A scalable one reads `vscale x 4`.
          if (!StringRef(Argument.Val).substr(StringRef(Argument.Val).rfind(' ') + 1).getAsInteger(10, Lanes))
            Heard(Remark->getCodeRegion(), Lanes);
    return true;
  }
};

// A copy of the function, whose diagnostics reach neither the user nor a file of remarks.
class Stage {
  const LoryHost &Host;
  Function *Copy;
  std::unique_ptr<DiagnosticHandler> Handler;
  bool IsRecording;

public:
  Stage(const LoryHost &Host, ValueToValueMapTy &Copies, std::unique_ptr<DiagnosticHandler> Listener)
      : Host(Host), Copy(CloneFunction(Host.F, Copies)), Handler(Copy->getContext().getDiagnosticHandler()),
        IsRecording(Copy->getContext().getLLVMRemarkStreamer()) {
    Copy->getContext().setDiagnosticHandler(std::move(Listener));
    Copy->getContext().setLLVMRemarkStreamer(nullptr);
  }

  LoryHost host() const { return {Copy, Host.Analyses}; }

  template <typename Pass> void run(Pass Later) { Host.Analyses->invalidate(*Copy, Later.run(*Copy, *Host.Analyses)); }

  ~Stage() {
    LLVMContext &Shared = Copy->getContext();
    if (IsRecording)
      Shared.setLLVMRemarkStreamer(std::make_unique<LLVMRemarkStreamer>(*Shared.getMainRemarkStreamer()));
    Shared.setDiagnosticHandler(std::move(Handler), /*RespectFilters=*/true);
    Host.Analyses->clear(*Copy, Copy->getName());
    Copy->eraseFromParent();
  }
};

} // namespace

// Reports each product that the SLP vectorizer puts in a vector while its only user stays scalar. The loop vectorizer
// goes first, since its broadcasts make such vectors cheaper. It keeps the instructions for its scalar remainder.
extern "C" void lory_packed_products(const LoryHost *Host, void (*Report)(void *, const Instruction *), void *Context) {
  struct Pair {
    const Instruction *Original;
    WeakVH Product, User;
  };
  ValueToValueMapTy Copies;
  Stage Rehearsal(*Host, Copies, std::make_unique<Silence>());
  std::vector<Pair> Pairs;
  for (const Instruction &I : instructions(*Host->F))
    if (I.getOpcode() == Instruction::FMul && I.hasOneUse())
      Pairs.push_back({&I, WeakVH(Copies[&I]), WeakVH(Copies[I.user_back()])});
  Copies.clear();
  Rehearsal.run(LoopVectorizePass());
  Rehearsal.run(InstCombinePass());
  Rehearsal.run(SLPVectorizerPass());
  for (const Pair &Each : Pairs)
    if (!Each.Product && Each.User)
      Report(Context, Each.Original);
}

// Reports the header of each loop that LLVM's vectorizer takes, with its number of lanes.
extern "C" void lory_vector_widths(const LoryHost *Host, void (*Report)(void *, const BasicBlock *, uint32_t), void *Context) {
  DenseMap<const Value *, const BasicBlock *> Originals;
  auto Heard = [&](const Value *Header, uint32_t Lanes) {
    if (const BasicBlock *Original = Originals.lookup(Header))
      Report(Context, Original, Lanes);
  };
  ValueToValueMapTy Copies;
  Stage Rehearsal(*Host, Copies, std::make_unique<WidthListener>(Heard));
  for (const BasicBlock &Block : *Host->F)
    Originals[Copies[&Block]] = &Block;
  Copies.clear();
  Rehearsal.run(LoopVectorizePass());
}

// The instructions of the function that Call could be replaced by, or zero. It calls none of the module's
// functions itself, and has no product that inlining could bring to another sum.
extern "C" uint32_t lory_leaf_size(const LoryHost *Host, CallBase *Call) {
  Function *Callee = Call->getCalledFunction();
  if (!Callee || Callee->isDeclaration() || Callee->isInterposable() || Call->isNoInline() ||
      !Call->willReturn() || !Call->doesNotThrow())
    return 0;
  auto IsInTheWay = [](const Instruction &I) {
    const auto *Inner = dyn_cast<CallBase>(&I);
    return (Inner && !(Inner->getCalledFunction() && Inner->getCalledFunction()->isDeclaration())) ||
           (isa<FPMathOperator>(I) && I.hasAllowContract() && !I.hasAllowReassoc());
  };
  bool IsCompatible = AttributeFuncs::areInlineCompatible(*Host->F, *Callee) &&
                      Host->get<TargetIRAnalysis>().areInlineCompatible(Host->F, Callee);
  if (!IsCompatible || any_of(instructions(*Callee), IsInTheWay) || !isInlineViable(*Callee).isSuccess())
    return 0;
  return Callee->getInstructionCount();
}

extern "C" bool lory_has_leaf_call_in_loop(const LoryHost *Host) {
  auto IsLeafCall = [&](Instruction &I) {
    auto *Call = dyn_cast<CallInst>(&I);
    return Call && Call->getCalledFunction() && !Call->getCalledFunction()->isDeclaration() &&
           Host->get<LoopAnalysis>().getLoopFor(I.getParent()) && lory_leaf_size(Host, Call);
  };
  return any_of(instructions(*Host->F), IsLeafCall);
}

// The arrays that caller and callee share then become values.
extern "C" void lory_inline(const LoryHost *Host, CallBase **Calls, size_t Count) {
  for (CallBase *Call : ArrayRef(Calls, Count)) {
    InlineFunctionInfo Info;
    InlineFunction(*Call, Info, /*MergeAttributes=*/true);
  }
  Host->Analyses->invalidate(*Host->F, PreservedAnalyses::none());
  Host->Analyses->invalidate(*Host->F, SROAPass(SROAOptions::PreserveCFG).run(*Host->F, *Host->Analyses));
}

// What Judge says of the loop at Header, in a copy of the function that has Calls inlined.
extern "C" bool lory_rehearse_inlining(const LoryHost *Host, const BasicBlock *Header, CallBase **Calls, size_t Count,
                                       bool (*Judge)(void *, const LoryHost *, const Value *), void *Context) {
  ValueToValueMapTy Copies;
  Stage Rehearsal(*Host, Copies, std::make_unique<Silence>());
  SmallVector<CallBase *> Copied;
  for (CallBase *Call : ArrayRef(Calls, Count))
    Copied.push_back(cast<CallBase>(Copies[Call]));
  const Value *CopiedHeader = Copies[Header];
  Copies.clear();
  LoryHost Copy = Rehearsal.host();
  lory_inline(&Copy, Copied.data(), Count);
  return Judge(Context, &Copy, CopiedHeader);
}
