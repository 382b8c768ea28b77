// Copies of the source's instructions, as scalars or vectors.
#include "bridge.h"
#include "versions.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

static Value *widenIntrinsic(IRBuilderBase &Builder, const CallInst &Call, ArrayRef<Value *> Operands, Type *Result) {
  Intrinsic::ID Id = Call.getIntrinsicID();
  SmallVector<Type *> Overloads;
  SmallVector<Value *> Arguments(Operands);
  if (versions::isOverloaded(Id, -1))
    Overloads.push_back(Result);
  for (unsigned Index = 0; Index < Arguments.size(); ++Index) {
    if (versions::isScalarOperand(Id, Index))
      Arguments[Index] = Call.getArgOperand(Index);
    if (versions::isOverloaded(Id, Index))
      Overloads.push_back(Arguments[Index]->getType());
  }
  CallInst *Wide = Builder.CreateIntrinsic(Id, Overloads, Arguments);
  Wide->copyIRFlags(&Call);
  return Wide;
}

extern "C" {

// Repeats Template on other operands, which are vectors if Lanes is above one.
Value *lory_repeat(IRBuilderBase *Builder, const Instruction *Template, Value **Operands, size_t Count, uint32_t Lanes) {
  Type *Result = Lanes > 1 ? FixedVectorType::get(Template->getType(), Lanes) : Template->getType();
  if (const auto *Call = dyn_cast<CallInst>(Template); Call && Lanes > 1)
    return widenIntrinsic(*Builder, *Call, {Operands, Count}, Result);
  Instruction *Copy = Template->clone();
  Copy->mutateType(Result);
  for (size_t Index = 0; Index < Count; ++Index)
    Copy->setOperand(Index, Operands[Index]);
  // The terms of a reduction may be added in another order, and then overflow on the way.
  if (is_contained({Instruction::Add, Instruction::Sub, Instruction::Mul}, Copy->getOpcode()))
    Copy->dropPoisonGeneratingFlags();
  // A template also stands for other calls of its function, which may have another range.
  Copy->dropPoisonGeneratingReturnAttributes();
  // The copy may run where the original did not, and in another alias scope.
  Copy->dropUBImplyingAttrsAndUnknownMetadata({LLVMContext::MD_fpmath});
  return Builder->Insert(Copy);
}

// Whether the vector form of Call takes a scalar there that is not a constant.
bool lory_has_variable_scalar_operand(const CallInst *Call) {
  return any_of(enumerate(Call->args()), [&](auto Argument) {
    return versions::isScalarOperand(Call->getIntrinsicID(), Argument.index()) &&
           !isa<Constant>(Argument.value());
  });
}
}
