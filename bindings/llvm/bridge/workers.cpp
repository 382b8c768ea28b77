// What libomp needs to start a team.
#include "functions.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;

extern "C" {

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
  FunctionType *Ty = FunctionType::get(Void, {Pointer, Pointer, Pointer, Pointer}, false);
  Function *Task = lory::createFunctionLike(*Outer->GetInsertBlock()->getParent(), Ty, "lory.microtask");
  IRBuilder<> Builder(BasicBlock::Create(M.getContext(), "", Task));
  Builder.CreateCall(FunctionType::get(Void, Pointer, false), Task->getArg(2), Task->getArg(3));
  Builder.CreateRetVoid();
  return Task;
}
}
