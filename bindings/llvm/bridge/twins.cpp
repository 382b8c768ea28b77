// Lets equal outlined functions share one body. Each inlined copy of a nest gets its own, and LLVM would optimize and
// compile them all. FunctionComparator will not do: it takes any two alias scopes, and any two TBAA types, for equal.
#include "bridge.h"
#include "functions.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

// Tests that two functions differ only in their names and source locations.
class Isomorphism {
  DenseMap<const Value *, const Value *> Locals;
  DenseMap<const MDNode *, const MDNode *> Nodes, NodesInverted;

  // Scopes, access groups and loops are known by their nodes' identity, so nodes must correspond one to one.
  bool matches(const Metadata *A, const Metadata *B) {
    const auto *Left = dyn_cast_or_null<MDNode>(A), *Right = dyn_cast_or_null<MDNode>(B);
    if (!Left || !Right)
      return A == B;
    if (isa<DILocation>(Left) && isa<DILocation>(Right))
      return true;
    if (!isa<MDTuple>(Left) || !isa<MDTuple>(Right))
      return A == B;
    if (auto [Known, IsNew] = Nodes.try_emplace(Left, Right); !IsNew)
      return Known->second == Right;
    return NodesInverted.try_emplace(Right, Left).second && Left->isDistinct() == Right->isDistinct() &&
           matches(Left->operands(), Right->operands(), [&](const Metadata *X, const Metadata *Y) { return matches(X, Y); });
  }

  bool matches(const Value *A, const Value *B) {
    if (isa<MetadataAsValue>(A) && isa<MetadataAsValue>(B))
      return matches(cast<MetadataAsValue>(A)->getMetadata(), cast<MetadataAsValue>(B)->getMetadata());
    return A == B || Locals.lookup(A) == B;
  }

  template <typename Range, typename Test> static bool matches(const Range &A, const Range &B, Test Each) {
    return std::equal(A.begin(), A.end(), B.begin(), B.end(), Each);
  }

  bool matches(const Instruction &A, const Instruction &B) {
    auto AsValues = [&](const Value *X, const Value *Y) { return matches(X, Y); };
    if (!A.isSameOperationAs(&B) || A.getRawSubclassOptionalData() != B.getRawSubclassOptionalData() ||
        !matches(A.operand_values(), B.operand_values(), AsValues))
      return false;
    if (isa<PHINode>(A) && !matches(cast<PHINode>(A).blocks(), cast<PHINode>(B).blocks(), AsValues))
      return false;
    SmallVector<std::pair<unsigned, MDNode *>> Left, Right;
    A.getAllMetadataOtherThanDebugLoc(Left);
    B.getAllMetadataOtherThanDebugLoc(Right);
    return matches(Left, Right, [&](auto X, auto Y) { return X.first == Y.first && matches(X.second, Y.second); });
  }

public:
  bool holds(const Function &A, const Function &B) {
    if (A.getFunctionType() != B.getFunctionType() || A.getAttributes() != B.getAttributes() ||
        A.getSection() != B.getSection() ||
        !matches(A, B, [](const BasicBlock &X, const BasicBlock &Y) { return X.size() == Y.size(); }))
      return false;
    for (auto [X, Y] : zip_equal(A.args(), B.args()))
      Locals[&X] = &Y;
    for (auto [X, Y] : zip_equal(A, B))
      Locals[&X] = &Y;
    for (auto [X, Y] : zip_equal(instructions(A), instructions(B)))
      Locals[&X] = &Y;
    return matches(instructions(A), instructions(B), [&](const Instruction &X, const Instruction &Y) { return matches(X, Y); });
  }
};

} // namespace

Function *lory::replaceByTwin(Function *New) {
  // The outlined functions that still await their cleaning up are the last definitions of the module.
  for (Function &Earlier : reverse(*New->getParent())) {
    if (&Earlier == New || Earlier.isDeclaration())
      continue;
    if (!Earlier.hasFnAttribute(LoryOutlinedAttribute))
      break;
    if (Isomorphism().holds(*New, Earlier)) {
      New->replaceAllUsesWith(&Earlier);
      New->eraseFromParent();
      return &Earlier;
    }
  }
  return New;
}
