// Runs later passes on a copy of the function, to see what they will do.
#include "bridge.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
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

// Hands Work a copy of the function, which it may edit.
extern "C" void lory_rehearse(const LoryHost *Host, void (*Work)(void *, const LoryHost *), void *Context) {
  ValueToValueMapTy Copies;
  Stage Rehearsal(*Host, Copies, std::make_unique<Silence>());
  Copies.clear();
  LoryHost Copy = Rehearsal.host();
  Work(Context, &Copy);
}
