// What phi demotion and performance monitoring need of LLVM's C++ utilities.
#include "bridge.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

extern "C" {

// Whether Phi advances by a fixed step in each iteration of the loop that its block heads.
bool lory_is_induction(const LoryHost *Host, PHINode *Phi) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  if (!Evolution.isSCEVable(Phi->getType()))
    return false;
  const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Evolution.getSCEV(Phi));
  return Recurrence && Recurrence->isAffine() && Recurrence->getLoop()->getHeader() == Phi->getParent();
}

void lory_demote_phi(PHINode *Phi) { DemotePHIToStack(Phi); }

void lory_run_at_exit(Function *F) {
  const int DefaultPriority = 65535;
  appendToGlobalDtors(*F->getParent(), F, DefaultPriority);
}
}
