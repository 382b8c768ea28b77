// Registers Lory's passes, analyses and options with LLVM. entry.rs implements them.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

// In the order of the pipeline, as in analyses.rs. Each analysis builds on the one before it.
enum AnalysisId : uint32_t { Detect, Scops, Deps, Ast };
// As in entry.rs.
enum Transform : uint32_t { Prepare, DemotePhis, Codegen, Expose, Hold, Release };
// As in passes.rs.
enum Treatment : uint32_t { Skip, Bodies, Optimize };
// As in driver.rs.
enum class Change : uint32_t { None, Edited, NewLoops };

extern "C" {
void lory_set_option(const LoryText *Name, const LoryText *Value, void *Option);
Treatment lory_treatment(const LoryHost *Host);
Change lory_vectorize_bodies(const LoryHost *Host);
void *lory_analyze(const LoryHost *Host, AnalysisId Which);
void lory_drop_result(void *Result);
void lory_print(const LoryHost *Host, AnalysisId Which);
Change lory_transform(const LoryHost *Host, Transform Which);
}

namespace {

constexpr StringLiteral AnalysisNames[] = {"lory-detect", "lory-scops", "lory-deps", "lory-ast"};

// Hardly anything runs between the extension point and the loop vectorizer.
constexpr StringLiteral CleanUp =
    "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";

template <AnalysisId Which> struct Analysis : AnalysisInfoMixin<Analysis<Which>> {
  struct Result {
    std::unique_ptr<void, void (*)(void *)> Value;

    bool invalidate(Function &F, const PreservedAnalyses &Preserved, FunctionAnalysisManager::Invalidator &Others) {
      auto Checker = Preserved.getChecker<Analysis>();
      if (!Checker.preserved() && !Checker.template preservedSet<AllAnalysesOn<Function>>())
        return true;
      if constexpr (Which != Detect)
        return Others.invalidate<Analysis<AnalysisId(Which - 1)>>(F, Preserved);
      return false;
    }
  };

  Result run(Function &F, FunctionAnalysisManager &Analyses) {
    LoryHost Host{&F, &Analyses};
    return {{lory_analyze(&Host, Which), lory_drop_result}};
  }
  static StringRef name() { return AnalysisNames[Which]; }
  static inline AnalysisKey Key;
};

template <AnalysisId Which> struct Printer : PassInfoMixin<Printer<Which>> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    LoryHost Host{&F, &Analyses};
    lory_print(&Host, Which);
    return PreservedAnalyses::all();
  }
  static StringRef name() {
    static const std::string Name = ("print<" + AnalysisNames[Which] + ">").str();
    return Name;
  }
  static bool isRequired() { return true; }
};

Change transform(Function &F, FunctionAnalysisManager &Analyses, Transform Which) {
  LoryHost Host{&F, &Analyses};
  return lory_transform(&Host, Which);
}

template <Transform Which> struct SinglePass : PassInfoMixin<SinglePass<Which>> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    return transform(F, Analyses, Which) == Change::None ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }
  static StringRef name() {
    constexpr StringLiteral Names[] = {"lory-prepare", "lory-prepare<demote-phis>", "lory-codegen",
                                       "lory-expose",  "lory-hold",                 "lory-release"};
    return Names[Which];
  }
};

struct WholePass : PassInfoMixin<WholePass> {
  FunctionPassManager Cleaner;

  explicit WholePass(PassBuilder &Builder) { cantFail(Builder.parsePassPipeline(Cleaner, CleanUp)); }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &Analyses) {
    LoryHost Host{&F, &Analyses};
    if (F.hasFnAttribute(LoryOutlinedAttribute)) {
      F.removeFnAttr(LoryOutlinedAttribute);
      Cleaner.run(F, Analyses);
      return PreservedAnalyses::none();
    }
    Treatment Chosen = lory_treatment(&Host);
    if (Chosen == Skip)
      return PreservedAnalyses::all();
    bool HadEvolution = Analyses.getCachedResult<ScalarEvolutionAnalysis>(F);
    bool Prepared = Chosen == Optimize && transform(F, Analyses, Prepare) != Change::None;
    if (Prepared)
      Analyses.invalidate(F, PreservedAnalyses::none());
    Change Generated = Chosen == Optimize ? transform(F, Analyses, Codegen) : lory_vectorize_bodies(&Host);
    if (Generated == Change::NewLoops) {
      Analyses.invalidate(F, PreservedAnalyses::none());
      Cleaner.run(F, Analyses);
    }
    if (Generated != Change::None)
      return PreservedAnalyses::none();
    // The models are large, and nothing later asks for them.
    PreservedAnalyses Preserved = Prepared ? PreservedAnalyses::none() : PreservedAnalyses::all();
    Preserved.abandon<Analysis<Detect>>();
    // What ScalarEvolution answers depends on what it was asked before.
    if (Chosen == Bodies && !HadEvolution)
      Preserved.abandon<ScalarEvolutionAnalysis>();
    return Preserved;
  }
  static StringRef name() { return "lory"; }
};

template <typename Pass> bool addIfNamed(StringRef Name, FunctionPassManager &Passes) {
  if (Name == Pass::name())
    Passes.addPass(Pass());
  return Name == Pass::name();
}

template <AnalysisId Which> bool addAnalysis(StringRef Name, FunctionPassManager &Passes) {
  return parseAnalysisUtilityPasses<Analysis<Which>>(AnalysisNames[Which], Name, Passes) ||
         addIfNamed<Printer<Which>>(Name, Passes);
}

void registerCallbacks(PassBuilder &Builder) {
  Builder.registerAnalysisRegistrationCallback([](FunctionAnalysisManager &Analyses) {
    Analyses.registerPass([] { return Analysis<Detect>(); });
    Analyses.registerPass([] { return Analysis<Scops>(); });
    Analyses.registerPass([] { return Analysis<Deps>(); });
    Analyses.registerPass([] { return Analysis<Ast>(); });
  });
  Builder.registerPipelineParsingCallback(
      [&Builder](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name == WholePass::name()) {
          Passes.addPass(WholePass(Builder));
          return true;
        }
        return addIfNamed<SinglePass<Prepare>>(Name, Passes) || addIfNamed<SinglePass<DemotePhis>>(Name, Passes) ||
               addIfNamed<SinglePass<Codegen>>(Name, Passes) || addIfNamed<SinglePass<Expose>>(Name, Passes) ||
               addAnalysis<Detect>(Name, Passes) ||
               addAnalysis<Scops>(Name, Passes) || addAnalysis<Deps>(Name, Passes) || addAnalysis<Ast>(Name, Passes);
      });
  auto IsForSpeed = [](OptimizationLevel Level) { return Level == OptimizationLevel::O2 || Level == OptimizationLevel::O3; };
  // A pipeline is built in its order, and only this extension point is told the phase of LTO.
  auto PrecedesLink = std::make_shared<bool>();
  Builder.registerOptimizerEarlyEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level, auto... Phase) {
    *PrecedesLink = IsForSpeed(Level) && versions::precedesFullLto(Phase...);
    if (IsForSpeed(Level))
      Passes.addPass(createModuleToFunctionPassAdaptor(SinglePass<Expose>()));
  });
  Builder.registerFullLinkTimeOptimizationEarlyEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level) {
    if (IsForSpeed(Level) && versions::RunsInFullLink)
      Passes.addPass(createModuleToFunctionPassAdaptor(SinglePass<Expose>()));
  });
  Builder.registerVectorizerStartEPCallback([=, &Builder](FunctionPassManager &Passes, OptimizationLevel Level) {
    if (IsForSpeed(Level))
      Passes.addPass(WholePass(Builder));
    if (*PrecedesLink)
      Passes.addPass(SinglePass<Hold>());
  });
  Builder.registerOptimizerLastEPCallback([=](ModulePassManager &Passes, auto...) {
    if (std::exchange(*PrecedesLink, false))
      Passes.addPass(createModuleToFunctionPassAdaptor(SinglePass<Release>()));
  });
}

// Hands each value to options.rs, which parses it.
struct ForwardingParser : cl::parser<std::string> {
  using cl::parser<std::string>::parser;

  bool parse(cl::Option &Option, StringRef Name, StringRef Value, std::string &) {
    LoryText OwnName(Name), OwnValue(Value);
    Rejected = false;
    lory_set_option(&OwnName, &OwnValue, &Option);
    return Rejected;
  }
  static inline bool Rejected;
};

} // namespace

extern "C" {

// The texts must last as long as the process.
void lory_add_option(const LoryText *Name, const LoryText *Help, bool IsFlag) {
  static cl::OptionCategory Category("Lory options");
  new cl::opt<std::string, false, ForwardingParser>(Name->ref(), cl::desc(Help->ref()), cl::cat(Category),
                                                    IsFlag ? cl::ValueOptional : cl::ValueRequired);
}

void lory_reject_option(cl::Option *Option, const LoryText *Message) {
  ForwardingParser::Rejected = Option->error(Message->ref());
}

const void *lory_result(const LoryHost *Host, AnalysisId Which) {
  switch (Which) {
  case Detect:
    return Host->get<Analysis<Detect>>().Value.get();
  case Scops:
    return Host->get<Analysis<Scops>>().Value.get();
  case Deps:
    return Host->get<Analysis<Deps>>().Value.get();
  case Ast:
    return Host->get<Analysis<Ast>>().Value.get();
  }
  llvm_unreachable("an unknown stage");
}

void lory_plugin_info(PassPluginLibraryInfo *Out, const char *Version) {
  *Out = {LLVM_PLUGIN_API_VERSION, "Lory", Version, registerCallbacks};
}
}
