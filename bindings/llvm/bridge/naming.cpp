// Writes a value as the source would, from debug information. Only people read the result.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace {

struct Spelling {
  std::string Text;
  const DIType *Type = nullptr;
  // The value is where the thing lies, and not the thing.
  bool IsAddress = false;
};

const DIType *unqualified(const DIType *Type) {
  auto IsAlias = [](dwarf::Tag Tag) {
    return Tag == dwarf::DW_TAG_typedef || Tag == dwarf::DW_TAG_const_type || Tag == dwarf::DW_TAG_restrict_type;
  };
  while (Type && IsAlias(Type->getTag()))
    Type = cast<DIDerivedType>(Type)->getBaseType();
  return Type;
}

// A container or a Rust slice, whose members the user never wrote.
bool isFromLibrary(const DIType *Type) {
  const DIScope *Outermost = Type;
  while (isa_and_nonnull<DINamespace>(Outermost->getScope()))
    Outermost = Outermost->getScope();
  return Type->getName().starts_with("&") || is_contained({"std", "alloc", "core"}, Outermost->getName());
}

// The part of Whole that starts Offset bytes into it, and is read as Value.
Spelling partOf(const std::string &Whole, const DIType *Type, uint64_t Offset, const Value *Read) {
  auto *Composite = dyn_cast_or_null<DICompositeType>(unqualified(Type));
  if (!Composite)
    return {Offset == 0 ? Whole : "", Type};
  if (Composite->getTag() == dwarf::DW_TAG_array_type) {
    // Fortran's descriptor: an address, 16 more bytes, and three numbers for each dimension.
    if (!Composite->getRawDataLocation() || Offset < 24)
      return {Offset == 0 && Composite->getRawDataLocation() ? Whole : ""};
    const char *Fields[] = {"lbound(", "size(", "stride("};
    return {Fields[Offset / 8 % 3] + Whole + ", " + std::to_string(Offset / 24) + ")"};
  }
  if (isFromLibrary(Composite))
    return {Read->getType()->isPointerTy() ? Whole : Whole + ".len()"};
  for (const DINode *Element : Composite->getElements()) {
    auto *Member = dyn_cast_or_null<DIDerivedType>(Element);
    if (!Member || Member->isStaticMember() || 8 * Offset < Member->getOffsetInBits())
      continue;
    const DIType *Own = unqualified(Member->getBaseType());
    uint64_t Within = Offset - Member->getOffsetInBits() / 8;
    if (!Own || 8 * Within >= std::max(Own->getSizeInBits(), Member->getSizeInBits()))
      continue;
    std::string Name = Member->getName().str();
    return partOf(Name.empty() ? Whole : Whole == "this" ? Name : Whole + "." + Name, Own, Within, Read);
  }
  return {};
}

// Those of inlined functions, and the one that rustc makes for a `for` loop, mean nothing to the user.
const DbgVariableRecord *ownRecord(Value *V) {
  SmallVector<DbgVariableRecord *> Records;
  if (!isa<Constant>(V))
    versions::findRecords(V, Records);
  auto Rank = [](const DbgVariableRecord *Record) {
    const DILocalVariable *Variable = Record->getVariable();
    StringRef Name = Variable->getName();
    const DIExpression *Expression = Record->getExpression();
    bool IsPlain = Expression->getNumElements() == (Expression->isFragment() ? 3 : 0);
    bool IsMadeUp = Name.empty() || Name == "iter" || Name.contains('.') || (Variable->isArtificial() && Name != "this");
    StringRef File = Variable->getFilename();
    bool IsLibrary = File.contains("library/") || File.contains("/c++/");
    if (!IsPlain || IsMadeUp || IsLibrary)
      return 0;
    return Record->getDebugLoc().getInlinedAt() ? 1 : Variable->isParameter() ? 3 : 2;
  };
  auto Best = max_element(Records, [&](auto *A, auto *B) { return Rank(A) < Rank(B); });
  return Best != Records.end() && Rank(*Best) > 0 ? *Best : nullptr;
}

Spelling spell(Value *V, unsigned Depth) {
  using namespace PatternMatch;
  if (auto *Global = dyn_cast<GlobalVariable>(V)) {
    SmallVector<DIGlobalVariableExpression *, 1> Found;
    Global->getDebugInfo(Found);
    if (!Found.empty())
      return {Found[0]->getVariable()->getName().str(), Found[0]->getVariable()->getType(), true};
  }
  if (const DbgVariableRecord *Record = ownRecord(V)) {
    std::string Name = Record->getVariable()->getName().str();
    const DIType *Type = Record->getVariable()->getType();
    if (auto Fragment = Record->getExpression()->getFragmentInfo())
      return partOf(Name, Type, Fragment->OffsetInBits / 8, V);
    return {Name, Type, Record->getType() == DbgVariableRecord::LocationType::Declare};
  }
  Value *Inner;
  if (Depth == 0)
    return {};
  if (match(V, m_ZExtOrSExt(m_Value(Inner))) || match(V, m_Trunc(m_Value(Inner))) || match(V, m_Freeze(m_Value(Inner))))
    return spell(Inner, Depth - 1);
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load)
    return {};
  int64_t Offset = 0;
  Inner = GetPointerBaseWithConstantOffset(Load->getPointerOperand(), Offset, Load->getDataLayout());
  Spelling Base = spell(Inner, Depth - 1);
  if (Base.Text.empty() || Offset < 0)
    return {};
  if (Base.IsAddress)
    return partOf(Base.Text, Base.Type, Offset, V);
  auto *Pointer = dyn_cast_or_null<DIDerivedType>(unqualified(Base.Type));
  return Pointer ? partOf(Base.Text, Pointer->getBaseType(), Offset, V) : Spelling();
}

} // namespace

// Empty if the source has no name for V. It lasts until this thread's next call.
extern "C" void lory_spelling(Value *V, LoryText *Text) {
  static thread_local std::string Buffer;
  Buffer = spell(V, 6).Text;
  *Text = StringRef(Buffer);
}
