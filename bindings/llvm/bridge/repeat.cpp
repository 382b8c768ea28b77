// Copies of the source's instructions, as scalars or vectors.
#include "bridge.h"
#include "versions.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

// With `reassoc`, the user has allowed any rounding.
static bool contracts(const Value *V, std::initializer_list<unsigned> Opcodes) {
  const auto *I = dyn_cast<Instruction>(V);
  return I && is_contained(Opcodes, I->getOpcode()) && I->hasAllowContract() && !I->hasAllowReassoc();
}

// The operand of Sum that DAGCombiner fuses into it on a target with FMA, or -1: the first product that is in
// the same block and has no other use. It turns x * -2 + y into y - (x + x) before it looks.
extern "C" int32_t lory_fused_operand(const Value *Sum) {
  using namespace PatternMatch;
  if (!contracts(Sum, {Instruction::FAdd, Instruction::FSub}))
    return -1;
  const auto *I = cast<Instruction>(Sum);
  for (const Use &Operand : I->operands()) {
    bool IsDoubled = I->getOpcode() == Instruction::FAdd && match(Operand.get(), m_FMul(m_Value(), m_SpecificFP(-2.0)));
    if (contracts(Operand, {Instruction::FMul}) && Operand->hasOneUse() && !IsDoubled &&
        cast<Instruction>(Operand)->getParent() == I->getParent())
      return Operand.getOperandNo();
  }
  return -1;
}

// Sum and its product as one instruction, which no later pass parts. Operands are the factors and the addend.
static Value *fuse(IRBuilderBase &Builder, const Instruction &Sum, ArrayRef<Value *> Operands) {
  SmallVector<Value *, 3> Arguments(Operands);
  if (Sum.getOpcode() == Instruction::FSub) {
    Value *&Negated = Arguments[lory_fused_operand(&Sum) == 0 ? 2 : 0];
    Negated = Builder.CreateFNeg(Negated);
  }
  return Builder.CreateIntrinsic(Intrinsic::fmuladd, {Arguments[0]->getType()}, Arguments);
}

// Whether a copy of Product could meet a sum that the source rounds it for. Under clang's -ffp-contract=fast
// the back end fuses whatever the flags say, and only a fence stops it.
static bool needsFence(const Instruction &Product) {
  Type *Element = Product.getType()->getScalarType();
  Triple Target(Product.getModule()->getTargetTriple());
  if (!contracts(&Product, {Instruction::FMul}) || !(Element->isFloatTy() || Element->isDoubleTy()) ||
      !(Target.isX86() || Target.isAArch64()))
    return false;
  return any_of(Product.users(), [](const User *U) {
    bool IsSum = contracts(U, {Instruction::FAdd, Instruction::FSub});
    return IsSum ? lory_fused_operand(U) < 0 : isa<StoreInst, PHINode, SelectInst, UnaryOperator>(U);
  });
}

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

// Repeats Template on other operands, which are vectors if Lanes is above one. A sum with three operands is
// fused with its product.
Value *lory_repeat(IRBuilderBase *Builder, const Instruction *Template, Value **Operands, size_t Count, uint32_t Lanes) {
  Type *Result = Lanes > 1 ? FixedVectorType::get(Template->getType(), Lanes) : Template->getType();
  if (const auto *Call = dyn_cast<CallInst>(Template); Call && Lanes > 1)
    return widenIntrinsic(*Builder, *Call, {Operands, Count}, Result);
  if (isa<BinaryOperator>(Template) && Count == 3)
    return fuse(*Builder, *Template, {Operands, Count});
  Instruction *Copy = Template->clone();
  // Its operand must be the variable itself, and no value that stands for it.
  if (const auto *Call = dyn_cast<IntrinsicInst>(Copy); Call && Call->getIntrinsicID() == Intrinsic::threadlocal_address)
    return Builder->Insert(Copy);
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
  // The new loops bring other products and sums together than the source's do.
  if (contracts(Copy, {Instruction::FMul, Instruction::FAdd, Instruction::FSub}))
    Copy->setHasAllowContract(false);
  Builder->Insert(Copy);
  if (needsFence(*Template))
    return Builder->CreateArithmeticFence(Copy, Result);
  return Copy;
}

// Whether the vector form of Call takes a scalar there that is not a constant.
bool lory_has_variable_scalar_operand(const CallInst *Call) {
  return any_of(enumerate(Call->args()), [&](auto Argument) {
    return versions::isScalarOperand(Call->getIntrinsicID(), Argument.index()) &&
           !isa<Constant>(Argument.value());
  });
}
}
