// What code costs on the target, and what LLVM's vectorizer may do with a loop.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/LoopAccessAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

static constexpr auto Throughput = TargetTransformInfo::TCK_RecipThroughput;

// What the target cannot do at all is given as this.
static constexpr uint32_t Prohibitive = 1000;

static uint32_t bounded(InstructionCost Cost) {
  return Cost.isValid() && Cost < Prohibitive ? versions::valueOf(Cost) : Prohibitive;
}

struct LoryAccessCosts {
  uint32_t Masked, ByLane, Interleaved[3];
};

extern "C" {

// Of one load or store of Lanes integers of Bits each. Interleaved is for one of 2, 3 and 4 fields.
void lory_access_costs(const LoryHost *Host, bool IsStore, uint32_t Bits, uint32_t Lanes, LoryAccessCosts *Out) {
  const TargetTransformInfo &Info = Host->get<TargetIRAnalysis>();
  Type *Element = Type::getIntNTy(Host->F->getContext(), Bits);
  auto *Vector = FixedVectorType::get(Element, Lanes);
  unsigned Opcode = IsStore ? Instruction::Store : Instruction::Load;
  Align Alignment(Bits / 8);
  Out->Masked = bounded(versions::maskedCost(Info, IsStore, Vector, Alignment));
  Out->ByLane = bounded(Info.getMemoryOpCost(Opcode, Element, Alignment, 0, Throughput) * Lanes +
                        Info.getScalarizationOverhead(Vector, APInt::getAllOnes(Lanes), !IsStore, IsStore, Throughput));
  for (unsigned Factor = 2; Factor <= 4; ++Factor) {
    auto Fields = to_vector(seq(0u, Factor));
    Type *Group = FixedVectorType::get(Element, Lanes * Factor);
    InstructionCost All = Info.getInterleavedMemoryOpCost(Opcode, Group, Factor, Fields, Alignment, 0, Throughput);
    Out->Interleaved[Factor - 2] = bounded((All + (Factor - 1)) / Factor);
  }
}

// Of I, which has a vector form, on Lanes elements at once.
uint32_t lory_operation_cost(const LoryHost *Host, const Instruction *I, uint32_t Lanes) {
  const TargetTransformInfo &Info = Host->get<TargetIRAnalysis>();
  auto Widened = [&](const Value *V) { return Lanes > 1 ? FixedVectorType::get(V->getType(), Lanes) : V->getType(); };
  if (isa<BinaryOperator>(I))
    return bounded(Info.getArithmeticInstrCost(I->getOpcode(), Widened(I), Throughput, Info.getOperandInfo(I->getOperand(0)),
                                               Info.getOperandInfo(I->getOperand(1))));
  if (isa<CastInst>(I))
    return bounded(Info.getCastInstrCost(I->getOpcode(), Widened(I), Widened(I->getOperand(0)),
                                         TargetTransformInfo::CastContextHint::None, Throughput));
  if (const auto *Compare = dyn_cast<CmpInst>(I))
    return bounded(Info.getCmpSelInstrCost(I->getOpcode(), Widened(I->getOperand(0)), Widened(I), Compare->getPredicate(), Throughput));
  const auto *Call = dyn_cast<IntrinsicInst>(I);
  if (!Call || !all_of(Call->args(), [&](const Use &Argument) { return Argument->getType() == I->getType(); }))
    return 1;
  SmallVector<Type *> Arguments(Call->arg_size(), Widened(I));
  return bounded(Info.getIntrinsicInstrCost(IntrinsicCostAttributes(Call->getIntrinsicID(), Widened(I), Arguments), Throughput));
}

// The widest vector, in bits, that the accesses of the innermost loop at Header allow; zero for none.
uint64_t lory_safe_vector_bits(const LoryHost *Host, const BasicBlock *Header) {
  // The vectorizer gets a result of its own, after it has put the loop in canonical form.
  LoopAccessInfoManager Manager = LoopAccessAnalysis().run(*Host->F, *Host->Analyses);
  const LoopAccessInfo &Accesses = Manager.getInfo(*Host->get<LoopAnalysis>().getLoopFor(Header));
  return Accesses.canVectorizeMemory() ? Accesses.getDepChecker().getMaxSafeVectorWidthInBits() : 0;
}
}
