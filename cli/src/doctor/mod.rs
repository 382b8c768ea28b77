//! `lory doctor`: tries Lory with each compiler on the `PATH`, and with its linker and OpenMP runtimes.

mod trial;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use self::trial::Way;
use crate::compiler::{self, Compiler, Frontend};
use crate::driver;
use crate::language::Language;
use crate::plugin::{self, Plugin};
use crate::rustc::Rustc;
use crate::text::printable;

enum Verdict {
    Works,
    /// It is not installed, or Lory has no plugin for it. The rest works without it.
    Absent(String),
    Fails(String),
}

#[derive(Default)]
struct Findings {
    working: usize,
    failing: usize,
}

impl Findings {
    /// Returns whether it works.
    fn show(&mut self, subject: &str, verdict: Verdict) -> io::Result<bool> {
        let line = match &verdict {
            Verdict::Works => format!("ok      {subject}"),
            Verdict::Absent(advice) => format!("-       {subject}: {advice}"),
            Verdict::Fails(advice) => format!("FAILED  {subject}: {advice}"),
        };
        self.working += usize::from(matches!(verdict, Verdict::Works));
        self.failing += usize::from(matches!(verdict, Verdict::Fails(_)));
        writeln!(io::stdout(), "{}", printable(&line))?;
        Ok(matches!(verdict, Verdict::Works))
    }
}

pub fn run() -> Result<ExitCode> {
    let plugins = plugin::installed()?;
    let mut findings = Findings::default();
    for language in [Language::C, Language::Cxx, Language::Fortran] {
        examine_frontend(language, &plugins, &mut findings)?;
    }
    match Rustc::find(None) {
        Ok(Rustc {
            program, plugin, ..
        }) => {
            let subject = format!("{} (LLVM {})", program.display(), plugin.llvm);
            let compiler = Compiler {
                language: Language::Rust,
                program,
                plugin,
            };
            findings.show(&subject, attempt(&compiler, Way::Serial))?
        }
        Err(error) => findings.show("rustc", Verdict::Absent(format!("{error:#}")))?,
    };
    let (summary, status) = match findings {
        Findings { working: 0, .. } => ("Lory has no compiler to work with.", ExitCode::FAILURE),
        Findings { failing: 0, .. } => (
            "Lory works. Only the lines marked ok are needed for that.",
            ExitCode::SUCCESS,
        ),
        _ => ("Lory works in part.", ExitCode::FAILURE),
    };
    writeln!(io::stdout(), "\n{summary}")?;
    Ok(status)
}

fn examine_frontend(language: Language, plugins: &[Plugin], findings: &mut Findings) -> Result<()> {
    let frontend = Frontend::of(language);
    // This also builds the plugin for the compiler that the other commands would use.
    if frontend.is_expected(plugins)
        && let Err(error) = Compiler::find(language)
    {
        findings.show(frontend.name(), Verdict::Fails(format!("{error:#}")))?;
    }
    let programs = frontend.all_on_path();
    if programs.is_empty() {
        let advice = format!("not found; install {}", frontend.package_for(plugins));
        findings.show(frontend.name(), Verdict::Absent(advice))?;
    }
    for program in programs {
        let Some(llvm) = compiler::llvm_of(&program) else {
            let problem = format!("it is not {}", frontend.name());
            findings.show(&program.to_string_lossy(), Verdict::Absent(problem))?;
            continue;
        };
        let subject = format!("{} (LLVM {llvm})", program.display());
        let plugin = match plugins.iter().find(|plugin| plugin.llvm == llvm) {
            Some(plugin) if plugin.path.is_file() => Ok(plugin.clone()),
            Some(_) => Err(format!(
                "its plugin is not built yet; `LORY_LLVM={llvm} lory doctor` builds it"
            )),
            None => Err(format!(
                "not used, since this Lory is for LLVM {}",
                plugin::versions(plugins)
            )),
        };
        match plugin {
            Ok(plugin) => examine_compiler(
                &subject,
                &Compiler {
                    language,
                    program,
                    plugin,
                },
                findings,
            )?,
            Err(problem) => _ = findings.show(&subject, Verdict::Absent(problem))?,
        }
    }
    Ok(())
}

/// The linker and the runtimes are the same for all languages, so only C tries them.
fn examine_compiler(subject: &str, compiler: &Compiler, findings: &mut Findings) -> Result<()> {
    if !findings.show(subject, attempt(compiler, Way::Serial))? || compiler.language != Language::C
    {
        return Ok(());
    }
    let parts = [
        (Way::LinkTime, "lld, for -flto", driver::has_lld(compiler)),
        (
            Way::GnuThreads,
            "libgomp, for threads",
            compiler.library("libgomp.so").is_some(),
        ),
        (
            Way::LlvmThreads,
            "libomp, for threads",
            compiler.library("libomp.so").is_some(),
        ),
    ];
    for (way, part, is_installed) in parts {
        let verdict = match is_installed {
            true => attempt(compiler, way),
            false => Verdict::Absent(format!("not found; install {}", needed_for(compiler, way))),
        };
        findings.show(&format!("  with {part}"), verdict)?;
    }
    Ok(())
}

fn attempt(compiler: &Compiler, way: Way) -> Verdict {
    match trial::run(compiler, way) {
        Ok(()) => Verdict::Works,
        Err(error) => Verdict::Fails(format!(
            "{error:#}; install or repair {}",
            needed_for(compiler, way)
        )),
    }
}

/// Debian's packages, and then conda-forge's.
fn needed_for(compiler: &Compiler, way: Way) -> String {
    let llvm = compiler.plugin.llvm;
    match (way, compiler.language) {
        (Way::LinkTime, _) => format!("lld-{llvm} (conda: lld={llvm})"),
        (Way::GnuThreads, _) => "gcc (conda: libgomp)".into(),
        (Way::LlvmThreads, _) => format!("libomp-{llvm}-dev (conda: llvm-openmp)"),
        (Way::Serial, Language::C) => format!("clang-{llvm} and gcc (conda: clang={llvm})"),
        (Way::Serial, Language::Cxx) => format!("clang-{llvm} and g++ (conda: clangxx={llvm})"),
        (Way::Serial, Language::Fortran) => format!("flang-{llvm} and gcc (conda: flang={llvm})"),
        (Way::Serial, Language::Rust) => "gcc, with which rustc links (conda: rust)".into(),
    }
}
