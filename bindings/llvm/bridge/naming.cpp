// Names values, callees and symbols as the source would. Only people read the results.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace {

constexpr unsigned MaxDepth = 12;

struct Spelling {
  std::string Text;
  const DIType *Type = nullptr;
  // The value is where the thing lies, and not the thing.
  bool IsAddress = false;
  bool IsDescriptor = false;
};

const DIType *unqualified(const DIType *Type) {
  auto IsAlias = [](dwarf::Tag Tag) {
    return is_contained({dwarf::DW_TAG_typedef, dwarf::DW_TAG_const_type, dwarf::DW_TAG_volatile_type,
                         dwarf::DW_TAG_restrict_type}, Tag);
  };
  for (unsigned Step = 0; Step < MaxDepth && Type && IsAlias(Type->getTag()); ++Step)
    Type = cast<DIDerivedType>(Type)->getBaseType();
  return Type;
}

bool isFortran(const Value *V) {
  auto *I = dyn_cast<Instruction>(V);
  const DISubprogram *Procedure = I ? I->getFunction()->getSubprogram() : nullptr;
  return Procedure && Procedure->getUnit() && Procedure->getUnit()->getProducer().contains("flang");
}

// A container or a Rust slice, whose members the user never wrote.
bool isFromLibrary(const DIType *Type) {
  const DIScope *Outermost = Type;
  while (isa_and_nonnull<DINamespace>(Outermost->getScope()))
    Outermost = Outermost->getScope();
  bool IsStandard = is_contained({"std", "alloc", "core"}, Outermost->getName());
  return Type->getName().starts_with("&") || (IsStandard && !Type->getName().starts_with("pair<"));
}

Spelling partOf(const std::string &Whole, const DIType *Type, uint64_t Offset, const Value *Read, unsigned Depth = MaxDepth);

// Fortran's descriptor: an address, 16 more bytes, and three numbers for each dimension.
Spelling descriptorField(const std::string &Array, uint64_t Offset) {
  if (Offset < 24)
    return {Offset == 0 ? Array : ""};
  const char *Fields[] = {"lbound(", "size(", "stride("};
  return {Fields[Offset / 8 % 3] + Array + ", " + std::to_string(Offset / 24) + ")"};
}

Spelling elementOf(const std::string &Array, const DIType *Type, uint64_t Offset, const Value *Read, unsigned Depth) {
  Type = unqualified(Type);
  uint64_t Bytes = Type ? Type->getSizeInBits() / 8 : 0;
  if (Bytes == 0)
    return {};
  return partOf(Array + "[" + std::to_string(Offset / Bytes) + "]", Type, Offset % Bytes, Read, Depth);
}

// The part of Whole that starts Offset bytes into it, and is read as Read.
Spelling partOf(const std::string &Whole, const DIType *Type, uint64_t Offset, const Value *Read, unsigned Depth) {
  auto *Composite = dyn_cast_or_null<DICompositeType>(unqualified(Type));
  if (!Composite)
    return {Offset == 0 ? Whole : "", Type};
  // Which member of a union was meant is not recorded.
  if (Depth == 0 || Composite->getTag() == dwarf::DW_TAG_union_type)
    return {};
  if (Composite->getTag() == dwarf::DW_TAG_array_type) {
    // Fortran's subscripts do not start at zero.
    if (!Composite->getRawDataLocation()) {
      bool IsFlatC = Composite->getElements().size() == 1 && !isFortran(Read);
      return IsFlatC ? elementOf(Whole, Composite->getBaseType(), Offset, Read, Depth - 1) : Spelling();
    }
    return descriptorField(Whole, Offset);
  }
  if (isFromLibrary(Composite)) {
    // A container's address stands for it. Of its numbers, only the last is sure to be the length.
    StringRef Name = Composite->getName();
    bool IsRust = Name.starts_with("&") || Name.starts_with("Vec<");
    bool IsLast = 8 * Offset + Read->getType()->getScalarSizeInBits() == Composite->getSizeInBits();
    if (Read->getType()->isPointerTy())
      return {Whole};
    return {IsLast && IsRust ? Whole + ".len()" : IsLast && Name.starts_with("span<") ? Whole + ".size()" : ""};
  }
  for (const DINode *Element : Composite->getElements()) {
    auto *Member = dyn_cast_or_null<DIDerivedType>(Element);
    if (!Member || Member->isStaticMember() || 8 * Offset < Member->getOffsetInBits())
      continue;
    const DIType *Own = unqualified(Member->getBaseType());
    uint64_t Within = Offset - Member->getOffsetInBits() / 8;
    if (!Own || 8 * Within >= std::max(Own->getSizeInBits(), Member->getSizeInBits()))
      continue;
    std::string Name = Member->getName().str();
    return partOf(Name.empty() ? Whole : Whole == "this" ? Name : Whole + "." + Name, Own, Within, Read, Depth - 1);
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
    // `this` has no file of its own.
    StringRef File = Variable->getScope()->getFilename();
    bool IsLibrary = File.contains("/include/c++/") || File.contains("library/core/src/") || File.contains("library/alloc/src/");
    if (!IsPlain || IsMadeUp || IsLibrary)
      return 0;
    return Record->getDebugLoc().getInlinedAt() ? 1 : Variable->isParameter() ? 3 : 2;
  };
  auto Best = max_element(Records, [&](auto *A, auto *B) { return Rank(A) < Rank(B); });
  return Best != Records.end() && Rank(*Best) > 0 ? *Best : nullptr;
}

// For a contiguous dummy argument, flang names only the address that it reads from the descriptor.
Spelling descriptorAt(Value *Address) {
  if (isa<Argument>(Address))
    for (User *Reader : Address->users())
      if (auto *Record = isa<LoadInst>(Reader) && Reader->getType()->isPointerTy() ? ownRecord(Reader) : nullptr)
        return {Record->getVariable()->getName().str(), nullptr, true, true};
  return {};
}

Spelling spell(Value *V, unsigned Depth) {
  using namespace PatternMatch;
  if (auto *Global = dyn_cast<GlobalVariable>(V)) {
    SmallVector<DIGlobalVariableExpression *, 1> Found;
    Global->getDebugInfo(Found);
    // With an expression it is one part of a variable, or of a common block.
    if (Found.size() == 1 && Found[0]->getExpression()->getNumElements() == 0)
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
  if (match(V, m_SMax(m_Value(Inner), m_Zero())))
    return spell(Inner, Depth - 1);
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load)
    return {};
  int64_t Offset = 0;
  Inner = GetPointerBaseWithConstantOffset(Load->getPointerOperand(), Offset, Load->getDataLayout());
  Spelling Base = spell(Inner, Depth - 1);
  if (Base.Text.empty() && isFortran(Load))
    Base = descriptorAt(Inner);
  if (Base.Text.empty() || Offset < 0)
    return {};
  if (Base.IsDescriptor)
    return descriptorField(Base.Text, Offset);
  if (Base.IsAddress)
    return partOf(Base.Text, Base.Type, Offset, V);
  auto *Pointer = dyn_cast_or_null<DIDerivedType>(unqualified(Base.Type));
  if (!Pointer)
    return {};
  const DIType *Target = unqualified(Pointer->getBaseType());
  if (Pointer->getTag() == dwarf::DW_TAG_pointer_type && !isa_and_nonnull<DICompositeType>(Target))
    return elementOf(Base.Text, Target, Offset, V, MaxDepth);
  return partOf(Base.Text, Target, Offset, V);
}

} // namespace

// Empty if the source has no name for V. It lasts until this thread's next call.
extern "C" void lory_spelling(Value *V, LoryText *Text) {
  static thread_local std::string Buffer;
  Buffer = spell(V, MaxDepth).Text;
  *Text = StringRef(Buffer);
}

// The name in a C++ symbol, without parameters, or else the symbol. It lasts until this thread's next call.
extern "C" void lory_demangle(const LoryText *Symbol, LoryText *Name) {
  static thread_local std::string Buffer;
  Buffer.clear();
  auto NameOnly = MSDemangleFlags(MSDF_NoAccessSpecifier | MSDF_NoCallingConvention | MSDF_NoReturnType |
                                  MSDF_NoMemberType | MSDF_NoVariableType);
  if (char *Microsoft = Symbol->ref().starts_with("?") ? microsoftDemangle(Symbol->ref(), nullptr, nullptr, NameOnly) : nullptr) {
    // The parameters start at the first parenthesis that is no part of the name.
    StringRef Text = Microsoft, CallOperator = "operator()";
    size_t Operator = Text.find(CallOperator);
    Buffer = Text.take_front(Text.find('(', Operator == StringRef::npos ? 0 : Operator + CallOperator.size()));
    std::free(Microsoft);
  } else if (!nonMicrosoftDemangle(Symbol->ref(), Buffer, /*CanHaveLeadingDot=*/true, /*ParseParams=*/false)) {
    Buffer = Symbol->ref();
  }
  *Name = StringRef(Buffer);
}

// As `RawCallee` in printing.rs.
struct LoryCallee {
  LoryText Symbol;
  bool IsAssembly, HasLibraryName;
};

// For a call, an invoke or a callbr. The name counts as the library's even under -fno-builtin.
extern "C" void lory_callee(const LoryHost *Host, const Value *V, LoryCallee *Out) {
  *Out = {};
  const auto *Call = dyn_cast<CallBase>(V);
  if (!Call)
    return;
  Out->IsAssembly = Call->isInlineAsm();
  if (const auto *Callee = dyn_cast<GlobalValue>(Call->getCalledOperand())) {
    LibFunc Known;
    Out->Symbol = Call->getIntrinsicID() ? Intrinsic::getBaseName(Call->getIntrinsicID()) : Callee->getName();
    Out->HasLibraryName =
        Callee->isDeclarationForLinker() && Host->get<TargetLibraryAnalysis>().getLibFunc(Callee->getName(), Known);
  }
}

// What the function's debug information, or else its module, says of the compiler that made it.
extern "C" void lory_producer(const LoryHost *Host, LoryText *Producer) {
  const Module &M = *Host->F->getParent();
  *Producer = StringRef(M.getSourceFileName());
  if (const NamedMDNode *Idents = M.getNamedMetadata("llvm.ident"); Idents && Idents->getNumOperands())
    *Producer = cast<MDString>(Idents->getOperand(0)->getOperand(0))->getString();
  const DISubprogram *Procedure = Host->F->getSubprogram();
  if (Procedure && Procedure->getUnit() && !Procedure->getUnit()->getProducer().empty())
    *Producer = Procedure->getUnit()->getProducer();
}
