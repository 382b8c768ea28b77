// Questions to LLVM's analyses, and remarks.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TimeProfiler.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

static const char PassName[] = "lory";

struct LoryLocation {
  LoryText File, Directory;
  uint32_t Line, Column;
};

// As `Fusion` in host.rs.
struct LoryFusion {
  bool NeedsSingleUse, HasFence, OrderedReductions, ScalableVectors;
};

// As `Gap` in ffi.rs.
struct LoryGap {
  int64_t Step, Ends[2];
  uint32_t MaxTrips;
  bool HasEnd[2];
};

static LoryLocation locate(const DILocation *Where) {
  return Where ? LoryLocation{Where->getFilename(), Where->getDirectory(), Where->getLine(), Where->getColumn()}
               : LoryLocation{};
}

static const Loop *loopOf(const LoryHost *Host, const BasicBlock *Block) {
  return Host->get<LoopAnalysis>().getLoopFor(Block);
}

static bool isStandardLibrary(StringRef File) {
  return File.contains("/include/c++/") || File.contains("library/core/src/") ||
         File.contains("library/alloc/src/") || File.contains("library/std/src/");
}

// Where the user wrote a loop, or the call to the library that it comes from. flang and rustc record no
// start, and the branch before the loop may belong to an inner one; the latch is always the loop's own.
static const DILocation *startOf(const Loop *L) {
  const DILocation *Where = L->getStartLoc();
  const MDNode *Properties = L->getLoopID();
  bool Recorded = Properties && any_of(Properties->operands(), [](const MDOperand &Property) {
                    return isa<DILocation>(Property);
                  });
  if (const BasicBlock *Latch = L->getLoopLatch(); Latch && !Recorded)
    if (const DILocation *Back = Latch->getTerminator()->getDebugLoc(); Back && Back->getLine())
      Where = Back;
  while (Where && Where->getInlinedAt() && isStandardLibrary(Where->getFilename()))
    Where = Where->getInlinedAt();
  return Where;
}

extern "C" {

uint32_t lory_loop_depth(const LoryHost *Host) {
  unsigned Depth = 0;
  for (const Loop *L : Host->get<LoopAnalysis>().getLoopsInPreorder())
    Depth = std::max(Depth, L->getLoopDepth());
  return Depth;
}

// The header of the innermost loop around Block.
const BasicBlock *lory_loop_header(const LoryHost *Host, const BasicBlock *Block) {
  const Loop *L = loopOf(Host, Block);
  return L ? L->getHeader() : nullptr;
}

const BasicBlock *lory_parent_loop_header(const LoryHost *Host, const BasicBlock *Header) {
  const Loop *Parent = loopOf(Host, Header)->getParentLoop();
  return Parent ? Parent->getHeader() : nullptr;
}

void lory_loop_properties(const LoryHost *Host, const BasicBlock *Header, void *Context,
                          void (*Property)(void *, const LoryText *)) {
  SmallVector<BasicBlock *> Latches;
  loopOf(Host, Header)->getLoopLatches(Latches);
  for (const BasicBlock *Latch : Latches)
    if (const MDNode *Id = Latch->getTerminator()->getMetadata(LLVMContext::MD_loop))
      for (const MDOperand &Operand : drop_begin(Id->operands()))
        if (const auto *Node = dyn_cast_or_null<MDTuple>(Operand.get()); Node && Node->getNumOperands())
          if (const auto *Name = dyn_cast_or_null<MDString>(Node->getOperand(0).get())) {
            LoryText Text = Name->getString();
            Property(Context, &Text);
          }
}

// Zero if ScalarEvolution knows no bound that fits.
uint32_t lory_max_trip_count(const LoryHost *Host, const BasicBlock *Header) {
  return Host->get<ScalarEvolutionAnalysis>().getSmallConstantMaxTripCount(loopOf(Host, Header));
}

// Zero unless it is a constant.
uint32_t lory_constant_trip_count(const LoryHost *Host, const BasicBlock *Header) {
  return Host->get<ScalarEvolutionAnalysis>().getSmallConstantTripCount(loopOf(Host, Header));
}

// The difference of Compare's operands, as it moves with the loop at Header or one around it. Loops within that stand at
// their first iteration. Only the low 32 bits count, so that a length's zext and its sext cancel.
bool lory_gap(const LoryHost *Host, const BasicBlock *Header, const Instruction *Compare, LoryGap *Out) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  Type *Word = Type::getInt32Ty(Compare->getContext());
  if (!Compare->getOperand(0)->getType()->isIntegerTy())
    return false;
  auto Operand = [&](unsigned At) { return Evolution.getTruncateOrSignExtend(Evolution.getSCEV(Compare->getOperand(At)), Word); };
  const auto *Gap = dyn_cast<SCEVAddRecExpr>(Evolution.getMinusSCEV(Operand(0), Operand(1)));
  while (Gap && !Gap->getLoop()->contains(Header))
    Gap = dyn_cast<SCEVAddRecExpr>(Gap->getStart());
  const auto *Step = Gap ? dyn_cast<SCEVConstant>(Gap->getStepRecurrence(Evolution)) : nullptr;
  const SCEV *Repeats = Step ? Evolution.getSymbolicMaxBackedgeTakenCount(Gap->getLoop()) : nullptr;
  if (!Repeats || isa<SCEVCouldNotCompute>(Repeats))
    return false;
  *Out = {Step->getAPInt().getSExtValue(), {}, Evolution.getSmallConstantMaxTripCount(Gap->getLoop()), {}};
  const SCEV *Ends[] = {Gap->getStart(), Gap->evaluateAtIteration(Evolution.getTruncateOrZeroExtend(Repeats, Word), Evolution)};
  for (unsigned At : {0, 1})
    if (const auto *End = dyn_cast<SCEVConstant>(Ends[At]))
      Out->Ends[At] = End->getAPInt().getSExtValue(), Out->HasEnd[At] = true;
  return true;
}

void lory_fusion(const LoryHost *Host, LoryFusion *Out) {
  const TargetTransformInfo &Info = Host->get<TargetIRAnalysis>();
  Triple Target(Host->F->getParent()->getTargetTriple());
  *Out = {Target.isX86(), Target.isX86() || Target.isAArch64(), Info.enableOrderedReductions(),
          Info.supportsScalableVectors()};
}

// The signed range of an integer of at most 64 bits.
void lory_signed_range(const LoryHost *Host, Value *V, int64_t *Low, int64_t *High) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  ConstantRange Range = Evolution.getSignedRange(Evolution.getSCEV(V));
  if (Range.isEmptySet())
    Range = ConstantRange::getFull(Range.getBitWidth());
  *Low = Range.getSignedMin().getSExtValue();
  *High = Range.getSignedMax().getSExtValue();
}

const BasicBlock *lory_immediate_dominator(const LoryHost *Host, const BasicBlock *Block) {
  const DomTreeNode *Node = Host->get<DominatorTreeAnalysis>().getNode(Block);
  return Node && Node->getIDom() ? Node->getIDom()->getBlock() : nullptr;
}

// Whether anything reached from A can overlap anything reached from B.
bool lory_may_alias(const LoryHost *Host, const Value *A, const Value *B) {
  return !Host->get<AAManager>().isNoAlias(MemoryLocation::getBeforeOrAfter(A), MemoryLocation::getBeforeOrAfter(B));
}

// Whether two loads or stores can touch the same bytes, by the language's rules for their types alone.
bool lory_types_may_alias(const LoryHost *Host, const Instruction *A, const Instruction *B) {
  SimpleAAQueryInfo Query(Host->get<AAManager>());
  return Host->get<TypeBasedAA>().alias(MemoryLocation::get(A), MemoryLocation::get(B), Query, nullptr) !=
         AliasResult::NoAlias;
}

// The size of a global or a stack slot; zero for any other pointer.
uint64_t lory_object_size(const LoryHost *Host, const Value *Pointer) {
  uint64_t Bytes = 0;
  bool Known = isa<GlobalVariable, AllocaInst>(Pointer) &&
               getObjectSize(Pointer, Bytes, Host->F->getDataLayout(), &Host->get<TargetLibraryAnalysis>());
  return Known ? Bytes : 0;
}

bool lory_may_write(const LoryHost *Host, const Instruction *Writer, const Instruction *Access) {
  return isModSet(Host->get<AAManager>().getModRefInfo(Writer, MemoryLocation::getOrNone(Access)));
}

// Whether Bytes from Pointer can be read at the end of Block.
bool lory_is_readable(const LoryHost *Host, const Value *Pointer, uint64_t Bytes, const BasicBlock *Block) {
  const DataLayout &Layout = Host->F->getDataLayout();
  APInt Size(Layout.getIndexTypeSizeInBits(Pointer->getType()), Bytes);
  return isDereferenceableAndAlignedPointer(Pointer, Align(1), Size, Layout, Block->getTerminator(),
                                            &Host->get<AssumptionAnalysis>(), &Host->get<DominatorTreeAnalysis>());
}

// Where the user wrote I: for inlined library code, the outermost call that is still in its loop.
void lory_location(const LoryHost *Host, const Instruction *I, LoryLocation *Out) {
  const DILocation *Where = I->getDebugLoc();
  const Loop *L = loopOf(Host, I->getParent());
  const DILocation *Start = L ? startOf(L) : nullptr;
  while (Where && Where->getInlinedAt() && !(Start && Start->getFilename() == Where->getFilename()))
    Where = Where->getInlinedAt();
  *Out = locate(Where);
}

void lory_loop_location(const LoryHost *Host, const BasicBlock *Header, LoryLocation *Out) {
  *Out = locate(startOf(loopOf(Host, Header)));
}

// The function that the user wrote a loop in, if it has been inlined: its symbol, or else its plain name.
void lory_inlined_from(const LoryHost *Host, const BasicBlock *Header, LoryText *Out) {
  const DILocation *Where = startOf(loopOf(Host, Header));
  if (const DISubprogram *Callee = Where && Where->getInlinedAt() ? Where->getScope()->getSubprogram() : nullptr)
    *Out = Callee->getLinkageName().empty() ? Callee->getName() : Callee->getLinkageName();
}

bool lory_remarks_wanted(const LoryHost *Host) {
  return OptimizationRemarkEmitter::allowExtraAnalysis(*Host->F, PassName);
}

// Kind is 0 for passed, 1 for missed, 2 for analysis.
void lory_remark(const LoryHost *Host, uint32_t Kind, const LoryText *Name, const BasicBlock *Header,
                 const LoryText *Message) {
  DebugLoc Where = startOf(loopOf(Host, Header));
  OptimizationRemarkEmitter &Emitter = Host->get<OptimizationRemarkEmitterAnalysis>();
  if (Kind == 0)
    Emitter.emit(OptimizationRemark(PassName, Name->ref(), Where, Header) << Message->ref());
  else if (Kind == 1)
    Emitter.emit(OptimizationRemarkMissed(PassName, Name->ref(), Where, Header) << Message->ref());
  else
    Emitter.emit(OptimizationRemarkAnalysis(PassName, Name->ref(), Where, Header) << Message->ref());
}

void lory_diagnose(const LoryHost *Host, bool IsError, const LoryText *Message) {
  versions::diagnose(Host->F->getContext(), Message->ref(), IsError ? DS_Error : DS_Warning);
}

void *lory_trace_begin(const LoryText *Name) { return timeTraceProfilerBegin(Name->ref(), StringRef()); }

void lory_trace_end(void *Entry) {
  if (Entry)
    timeTraceProfilerEnd(static_cast<TimeTraceProfilerEntry *>(Entry));
}
}
