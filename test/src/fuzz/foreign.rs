//! Tries what other generators make: csmith's programs, and `llvm-stress`'s modules.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::statistics::Coverage;
use super::{Campaign, Finding};
use crate::diagnostics;
use crate::fault::{Fault, FaultKind};
use crate::process::{self, Finished};
use crate::toolchain::{Build, Optimizer, Pressure, TIME_LIMIT};

/// Deep loops over arrays, without what keeps every loop as it is.
const CSMITH_OPTIONS: &str = "--no-volatiles --no-volatile-pointers --no-argc --max-funcs 4 --max-block-depth 5 \
                              --max-array-dim 3 --max-array-len-per-dim 24 --max-expr-complexity 5";
/// Many of csmith's programs never end. Those that do take milliseconds.
const CSMITH_PATIENCE: Duration = Duration::from_millis(400);

pub fn try_csmith(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let scratch = tempfile::tempdir()?;
    let (source, executable) = (
        scratch.path().join("csmith.c"),
        scratch.path().join("csmith"),
    );
    let mut csmith = Command::new("csmith");
    csmith
        .args(CSMITH_OPTIONS.split_whitespace())
        .args(["--seed", &(seed as u32).to_string()]);
    // It leaves a file where it runs.
    fs::write(
        &source,
        process::run(csmith.current_dir(&scratch), TIME_LIMIT)?.stdout,
    )?;

    let lory = &campaign.options.lory;
    let pressure = if seed.is_multiple_of(2) {
        Pressure::Forced
    } else {
        Pressure::Stressed
    };
    // Unrolling would dissolve most of its loops before Lory sees them.
    let flags = [
        "-w",
        "-I/usr/include/csmith",
        "-fno-unroll-loops",
        "-fverify-intermediate-code",
        "-Rpass-missed=lory",
    ];
    let tested = Build {
        level: 2,
        ..Build::native(Optimizer::Lory(lory.test_options(pressure)))
    }
    .with_flags(&flags);
    let attempt = |build: &Build, limit| -> Result<Result<Finished, Fault>> {
        let compile = campaign
            .toolchain
            .build_command(&source, build, &executable)?;
        match Fault::of_compiler(process::run(&compile, TIME_LIMIT))? {
            Ok(_) => Fault::of_program(process::run(&lory.test_run_command(&executable), limit)),
            Err(fault) => Ok(Err(fault)),
        }
    };
    let plain = |level| {
        attempt(
            &Build {
                optimizer: Optimizer::Plain,
                level,
                ..tested.clone()
            },
            CSMITH_PATIENCE,
        )
    };
    let Ok(expected) = plain(0)? else {
        return Ok(Finding::Skipped);
    };
    let fault = match attempt(&tested, TIME_LIMIT)? {
        Ok(run) if run.stdout == expected.stdout => {
            let transformed = diagnostics::passed_checks(&run.stderr).next().is_some();
            return Ok(Finding::Passed(Coverage {
                transformed,
                ..Coverage::default()
            }));
        }
        Ok(run) => Fault {
            kind: FaultKind::WrongOutput,
            details: run.stdout,
        },
        Err(fault) => fault,
    };
    let is_ours = plain(tested.level)?.is_ok_and(|run| run.stdout == expected.stdout);
    let command = |kept: &Path| {
        campaign
            .toolchain
            .build_command(kept, &tested, &kept.with_extension("lory"))
    };
    keep(
        campaign,
        seed,
        &source,
        if is_ours {
            fault
        } else {
            fault.of_plain_build()
        },
        command,
    )
}

/// The modules are not meant to run, so they show crashes, hangs and invalid IR.
pub fn try_llvm_stress(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let (scratch, tools) = (tempfile::tempdir()?, &campaign.toolchain.llvm_bin);
    let mut generate = Command::new(tools.join("llvm-stress"));
    generate.args([
        format!("-seed={}", seed as u32),
        format!("-size={}", 20 + seed % 12 * 25),
    ]);
    let (module, source) = (
        process::run(&generate, TIME_LIMIT)?.stdout,
        scratch.path().join("llvm-stress.ll"),
    );
    let is_wrapped = !seed.is_multiple_of(4);
    fs::write(
        &source,
        if is_wrapped {
            in_counted_loops(&module)
        } else {
            module
        },
    )?;

    let options = campaign
        .options
        .lory
        .test_options(Pressure::Stressed)
        .join(" ");
    let command = |input: &Path| {
        let mut opt = Command::new(tools.join("opt"));
        opt.arg(format!(
            "-load-pass-plugin={}",
            campaign.toolchain.plugin.display()
        ))
        .env("LORY_OPTIONS", &options);
        opt.args([
            "-mtriple=x86_64-linux-gnu",
            "-mcpu=x86-64-v4",
            "-verify-each",
            "-disable-output",
        ]);
        opt.args(["-pass-remarks=lory", "-pass-remarks-missed=lory"])
            .arg(input);
        opt.arg(
            [
                "-passes=function(lory)",
                "-passes=function(sroa,simplifycfg,lory)",
                "-O2",
            ][(seed % 3) as usize],
        );
        Ok(opt)
    };
    match Fault::of_compiler(process::run(&command(&source)?, TIME_LIMIT))? {
        Ok(run) => {
            let is_success =
                |line: &str| line.contains("remark: ") && !line.contains("not optimized");
            Ok(Finding::Passed(Coverage {
                transformed: run.stderr.lines().any(is_success),
                ..Coverage::default()
            }))
        }
        Err(fault) => keep(campaign, seed, &source, fault, command),
    }
}

/// `llvm-stress` makes only loops that end on data, which Lory would refuse at first sight. This puts its
/// function's whole body in a nest that can be modelled.
fn in_counted_loops(module: &str) -> String {
    const ENTER: &str = "br label %outer\nouter:\n  %i = phi i64 [0, %BB], [%i.next, %outer.end]\n  br label %inner\n\
                         inner:\n  %j = phi i64 [0, %outer], [%j.next, %inner.end]";
    const LEAVE: &str = "br label %inner.end\ninner.end:\n  %j.next = add nsw i64 %j, 1\n  \
                         %j.more = icmp slt i64 %j.next, 50\n  br i1 %j.more, label %inner, label %outer.end\n\
                         outer.end:\n  %i.next = add nsw i64 %i, 1\n  %i.more = icmp slt i64 %i.next, %4\n  \
                         br i1 %i.more, label %outer, label %done\ndone:\n  ret void";
    let end_of_slots = module
        .rfind(" = alloca ")
        .or(module.find("BB:"))
        .unwrap_or_default();
    let (head, body) =
        module.split_at(end_of_slots + module[end_of_slots..].find('\n').unwrap_or_default());
    format!("{head}\n  {ENTER}{}", body.replace("ret void", LEAVE))
}

fn keep(
    campaign: &Campaign,
    seed: u64,
    source: &Path,
    fault: Fault,
    command: impl Fn(&Path) -> Result<Command>,
) -> Result<Finding> {
    let kept = campaign.folder.join(format!(
        "{seed}-{}",
        source.file_name().unwrap_or_default().display()
    ));
    fs::copy(source, &kept)?;
    println!(
        "FAIL  seed {seed}: {fault}\n{}\n",
        process::shell_line(&command(&kept)?)
    );
    Ok(Finding::Failed(fault.kind))
}
