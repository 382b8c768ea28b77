// Bounds the length of a loop between clamped ends, such as `max(0, x - 1)` and `min(n - 1, x + 1)`.
//
// ScalarEvolution bounds each end by itself, and so takes such a loop to be long. Here nothing is taken to wrap, so the
// bound serves prices and no proof.
#include "bridge.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace {
constexpr int64_t Unbounded = INT64_MAX;
constexpr int64_t MostFactor = 1 << 20;
constexpr unsigned MostCases = 200;

// A linear form in expressions that are not linear, and in the iterations of loops.
struct Form {
  int64_t Constant = 0;
  MapVector<const SCEV *, int64_t> Terms;
  MapVector<const Loop *, int64_t> Iterations;

  static std::optional<int64_t> scaled(const SCEV *Part, int64_t Factor) {
    const auto *Number = dyn_cast<SCEVConstant>(Part);
    if (!Number || !Number->getAPInt().abs().ule(MostFactor) || std::abs(Factor) > MostFactor)
      return std::nullopt;
    return Number->getAPInt().getSExtValue() * Factor;
  }

  Form &add(const SCEV *Part, int64_t Factor) {
    ArrayRef<const SCEV *> Operands = Part->operands();
    // A narrow truncation is how ScalarEvolution writes `n % 8`.
    bool IsRemainder = isa<SCEVTruncateExpr>(Part) && Part->getType()->getIntegerBitWidth() < 32;
    if (auto Value = scaled(Part, Factor))
      Constant += *Value;
    else if (isa<SCEVAddExpr, SCEVIntegralCastExpr>(Part) && !IsRemainder && Part->getExpressionSize() <= MostCases)
      for (const SCEV *Operand : Operands)
        add(Operand, Factor);
    else if (isa<SCEVMulExpr>(Part) && Operands.size() == 2 && scaled(Operands[0], Factor))
      add(Operands[1], *scaled(Operands[0], Factor));
    else if (isa<SCEVAddRecExpr>(Part) && Operands.size() == 2 && scaled(Operands[1], Factor))
      add(Operands[0], Factor).Iterations[cast<SCEVAddRecExpr>(Part)->getLoop()] += *scaled(Operands[1], Factor);
    else
      Terms[Part] += Factor;
    return *this;
  }

  bool isConstant() const {
    auto IsZero = [](const auto &Term) { return Term.second == 0; };
    return all_of(Terms, IsZero) && all_of(Iterations, IsZero);
  }
};

// A term that equals one of its sides.
struct Choice {
  SmallVector<const SCEV *, 2> Sides;
  // -1 for the least side, 1 for the greatest, and 0 for any.
  int Direction = 0;
};

Choice choiceOf(ScalarEvolution &Evolution, const SCEV *Term) {
  if (isa<SCEVMinMaxExpr, SCEVSequentialUMinExpr>(Term))
    return {to_vector<2>(Term->operands()), isa<SCEVSMaxExpr, SCEVUMaxExpr>(Term) ? 1 : -1};
  const auto *Unknown = dyn_cast<SCEVUnknown>(Term);
  auto *Select = Unknown ? dyn_cast<SelectInst>(Unknown->getValue()) : nullptr;
  if (!Select)
    return {};
  Choice Found = {{Evolution.getSCEV(Select->getTrueValue()), Evolution.getSCEV(Select->getFalseValue())}};
  // InstCombine makes `n > x ? x + 1 : n` of `min(n, x + 1)`.
  auto *Test = dyn_cast<ICmpInst>(Select->getCondition());
  if (!Test || !Test->isRelational() || !Test->getOperand(0)->getType()->isIntegerTy())
    return Found;
  int Greater = ICmpInst::isGT(Test->getPredicate()) || ICmpInst::isGE(Test->getPredicate()) ? 1 : -1;
  for (int Direction : {-1, 1}) {
    Form Rest;
    Rest.add(Found.Sides[0], Direction).add(Found.Sides[1], -Direction);
    Rest.add(Evolution.getSCEV(Test->getOperand(0)), -Greater).add(Evolution.getSCEV(Test->getOperand(1)), Greater);
    if (Rest.isConstant() && std::abs(Rest.Constant) <= 1)
      Found.Direction = Direction;
  }
  return Found;
}

// A maximum needs the bounds of all its sides, and is split first so that they can cancel. Any side of any minimum will do.
int64_t upperBound(ScalarEvolution &Evolution, const Form &Sum, unsigned &Cases) {
  if (Sum.isConstant())
    return Sum.Constant;
  int64_t Least = Unbounded;
  for (bool IsMinimum : {false, true})
    for (auto [Term, Factor] : Sum.Terms) {
      Choice Split = Factor ? choiceOf(Evolution, Term) : Choice();
      if (Split.Sides.empty() || (Split.Direction * Factor < 0) != IsMinimum)
        continue;
      SmallVector<int64_t, 2> Bounds;
      for (const SCEV *Side : Split.Sides) {
        Form Case = Sum;
        Case.Terms.erase(Term);
        Bounds.push_back(++Cases > MostCases ? Unbounded : upperBound(Evolution, Case.add(Side, Factor), Cases));
      }
      if (!IsMinimum)
        return *max_element(Bounds);
      Least = std::min(Least, *min_element(Bounds));
    }
  return Least;
}
} // namespace

// Zero without a bound.
extern "C" uint32_t lory_window_trip_count(const LoryHost *Host, const BasicBlock *Header) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  const SCEV *Repeats = Evolution.getSymbolicMaxBackedgeTakenCount(Host->get<LoopAnalysis>().getLoopFor(Header));
  if (isa<SCEVCouldNotCompute>(Repeats))
    return 0;
  unsigned Cases = 0;
  int64_t Most = upperBound(Evolution, Form().add(Repeats, 1), Cases);
  return Most > 0 && Most < MostFactor ? Most + 1 : 0;
}
