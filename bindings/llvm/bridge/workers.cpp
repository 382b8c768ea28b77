// Functions that run on the threads of an OpenMP runtime.

#include "bridge.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

extern "C" {

// Moves the blocks from First to Last into a function of one pointer. The placeholders Callee and Argument
// become that function and that pointer.
void lory_outline(BasicBlock *First, BasicBlock *Last, Instruction *Callee, Instruction *Argument) {
  SmallVector<BasicBlock *> Blocks(make_pointer_range(make_range(First->getIterator(), ++Last->getIterator())));
  CodeExtractor Extractor(Blocks, nullptr, /*AggregateArgs=*/true, nullptr, nullptr, nullptr, false,
                          /*AllowAlloca=*/true, nullptr, "lory.worker");
  Function *Worker = Extractor.extractCodeRegion(CodeExtractorAnalysisCache(*First->getParent()));
  // The allocas must be in the entry block to become registers.
  MergeBlockIntoPredecessor(First);
  Worker->removeFnAttr(Attribute::AlwaysInline);
  Worker->addFnAttr(Attribute::NoInline);
  Worker->addFnAttr(LoryWorkerAttribute);
  auto *Call = cast<CallInst>(Worker->user_back());
  Callee->replaceAllUsesWith(Worker);
  Argument->replaceAllUsesWith(Call->getArgOperand(0));
  for (Instruction *Done : {static_cast<Instruction *>(Call), Callee, Argument})
    Done->eraseFromParent();
}

// New code may allocate, print and synchronize.
void lory_forget_effects(Function *F) {
  for (auto Kind : {Attribute::Memory, Attribute::NoSync, Attribute::NoFree, Attribute::Speculatable})
    F->removeFnAttr(Kind);
}

// libomp's `ident_t`, for an unknown place.
Constant *lory_openmp_location(IRBuilderBase *Builder) {
  Module &M = *Builder->GetInsertBlock()->getModule();
  if (Constant *Known = M.getNamedGlobal("lory.location"))
    return Known;
  const uint32_t UsesKmpcInterface = 2;
  Constant *Zero = Builder->getInt32(0);
  Constant *Fields = ConstantStruct::getAnon(
      {Zero, Builder->getInt32(UsesKmpcInterface), Zero, Zero, Builder->CreateGlobalString(";unknown;unknown;0;0;;")});
  return new GlobalVariable(M, Fields->getType(), true, GlobalValue::PrivateLinkage, Fields, "lory.location");
}

// What libomp runs on each thread: after two thread numbers, it takes a worker and that worker's argument.
Function *lory_openmp_microtask(IRBuilderBase *Outer) {
  Module &M = *Outer->GetInsertBlock()->getModule();
  if (Function *Known = M.getFunction("lory.microtask"))
    return Known;
  Type *Void = Outer->getVoidTy(), *Pointer = Outer->getPtrTy();
  Function *Task = Function::Create(FunctionType::get(Void, {Pointer, Pointer, Pointer, Pointer}, false),
                                    GlobalValue::InternalLinkage, "lory.microtask", M);
  IRBuilder<> Builder(BasicBlock::Create(M.getContext(), "", Task));
  Builder.CreateCall(FunctionType::get(Void, Pointer, false), Task->getArg(2), Task->getArg(3));
  Builder.CreateRetVoid();
  return Task;
}
}
