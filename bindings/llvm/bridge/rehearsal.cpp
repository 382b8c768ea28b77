// Runs later passes on a copy of the function, to see what they will do.
#include "bridge.h"

#include "llvm/IR/DiagnosticHandler.h"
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
} // namespace

// Reports each product that the SLP vectorizer puts in a vector while its only user stays scalar. The loop vectorizer
// goes first, since its broadcasts make such vectors cheaper. It keeps the instructions for its scalar remainder.
extern "C" void lory_packed_products(const LoryHost *Host, void (*Report)(void *, const Instruction *), void *Context) {
  struct Pair {
    const Instruction *Original;
    WeakVH Product, User;
  };
  ValueToValueMapTy Copies;
  Function *Copy = CloneFunction(Host->F, Copies);
  std::vector<Pair> Pairs;
  for (const Instruction &I : instructions(*Host->F))
    if (I.getOpcode() == Instruction::FMul && I.hasOneUse())
      Pairs.push_back({&I, WeakVH(Copies[&I]), WeakVH(Copies[I.user_back()])});
  Copies.clear();
  LLVMContext &Shared = Copy->getContext();
  std::unique_ptr<DiagnosticHandler> Handler = Shared.getDiagnosticHandler();
  Shared.setDiagnosticHandler(std::make_unique<Silence>());
  bool IsRecording = Shared.getLLVMRemarkStreamer();
  Shared.setLLVMRemarkStreamer(nullptr);
  auto Run = [&](auto Pass) { Host->Analyses->invalidate(*Copy, Pass.run(*Copy, *Host->Analyses)); };
  Run(LoopVectorizePass());
  Run(InstCombinePass());
  Run(SLPVectorizerPass());
  if (IsRecording)
    Shared.setLLVMRemarkStreamer(std::make_unique<LLVMRemarkStreamer>(*Shared.getMainRemarkStreamer()));
  Shared.setDiagnosticHandler(std::move(Handler), /*RespectFilters=*/true);
  for (const Pair &Each : Pairs)
    if (!Each.Product && Each.User)
      Report(Context, Each.Original);
  Host->Analyses->clear(*Copy, Copy->getName());
  Copy->eraseFromParent();
}
