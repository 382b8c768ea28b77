//! Damages the texts that users give the plugin. It has to accept each, or refuse it with a message.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::statistics::Coverage;
use super::{Campaign, Finding};
use crate::fault::{Fault, FaultKind};
use crate::process::{self, Failure};
use crate::toolchain::TIME_LIMIT;
use crate::{diagnostics, project};

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "7",
    "16",
    "1048576",
    "2147483648",
    "9223372036854775807",
    "-9223372036854775808",
    "1e400",
];
const FRAGMENTS: [&str; 30] = [
    "i0",
    "i1",
    "n",
    "-i0",
    "i0 + i1",
    "2i1",
    "i0 mod 3",
    "floor((i1)/4)",
    "i0 * i1",
    "i0/2",
    "e",
    "Stmt0",
    "Stmt9",
    "[",
    "]",
    "{",
    "}",
    ",",
    ";",
    ":",
    " or ",
    "->",
    "\"",
    "\\",
    "%s%n",
    "é",
    "null",
    " ",
    "infty",
    "exists (e : e > 0)",
];

/// Changes a few words or numbers, so that much of the result still parses.
fn damage(rng: &mut ChaCha8Rng, text: &str) -> String {
    let chunks = text.chars().chunk_by(|c| c.is_alphanumeric() || *c == '_');
    let mut words = chunks
        .into_iter()
        .map(|(_, word)| word.collect::<String>())
        .collect_vec();
    for _ in 0..rng.random_range(1..=2) {
        // Numbers and short names make up the subscripts and schedules.
        let is_short = |word: &String| word.len() <= 2 && word.chars().all(char::is_alphanumeric);
        let short = words.iter().positions(is_short).collect_vec();
        let any = |rng: &mut ChaCha8Rng| rng.random_range(0..words.len());
        let (somewhere, other) = (any(rng), any(rng));
        let at = short
            .choose(rng)
            .copied()
            .filter(|_| rng.random_bool(0.8))
            .unwrap_or(somewhere);
        let fragment = FRAGMENTS[rng
            .random_range(0..FRAGMENTS.len())
            .min(rng.random_range(0..FRAGMENTS.len()))];
        words[at] = match rng.random_range(0..20) {
            0..=5 => NUMBERS.choose(rng).copied().unwrap_or_default().into(),
            6..=11 => fragment.into(),
            12..=15 => format!("{} + {fragment}", words[at]),
            16 => String::new(),
            17 => words[at].repeat(5000),
            18 => fragment.repeat(5000),
            _ => words[other].clone(),
        };
    }
    words.concat()
}

fn corpus() -> PathBuf {
    project::root().join("test/lit/jscop/Inputs")
}

fn opt(campaign: &Campaign) -> Command {
    let mut opt = Command::new(campaign.toolchain.llvm_bin.join("opt"));
    opt.arg(format!(
        "-load-pass-plugin={}",
        campaign.toolchain.plugin.display()
    ));
    opt.args([
        "-passes=lory",
        "-verify-each",
        "-disable-output",
        "-pass-remarks=lory",
        "-pass-remarks-missed=lory",
    ]);
    opt.arg(corpus().join("stored.ll"));
    opt
}

pub fn try_jscop(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let (mut rng, scratch) = (ChaCha8Rng::seed_from_u64(seed), tempfile::tempdir()?);
    let files: Vec<_> = fs::read_dir(corpus().join("stored"))?
        .map_ok(|entry| entry.path())
        .try_collect()?;
    let file = files
        .iter()
        .sorted()
        .nth(rng.random_range(0..files.len()))
        .context("there is no JSCoP file")?;
    let (name, text) = (
        file.file_name().unwrap_or_default(),
        damage(&mut rng, &fs::read_to_string(file)?),
    );
    fs::write(scratch.path().join(name), &text)?;
    let function = name
        .to_string_lossy()
        .split("___")
        .next()
        .unwrap_or_default()
        .to_owned();
    let mut command = opt(campaign);
    command
        .args(["-lory-import", &format!("-lory-only-func=^{function}$")])
        .current_dir(&scratch);
    command.args(rng.random_bool(0.5).then_some("-lory-import-optimize"));
    let finding = judge(seed, &command)?;
    if let Finding::Failed(_) = finding {
        let kept = campaign.folder.join(format!("{seed}-jscop"));
        fs::create_dir_all(&kept)?;
        fs::write(kept.join(name), text)?;
        println!("Run that in {}\n", kept.display());
    }
    Ok(finding)
}

/// Damages the steps of a script that Lory has written, or at times any part of the file.
pub fn try_schedules(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let (mut rng, scratch) = (ChaCha8Rng::seed_from_u64(seed), tempfile::tempdir()?);
    let path = campaign.folder.join(format!("{seed}.schedules"));
    let written = scratch.path().join("written");
    let pressure = ["-lory-process-unprofitable", "-lory-stress"][rng.random_range(0..2)];
    let threads = rng.random_bool(0.5).then_some("-lory-parallel");
    let with_file = |option: &str, path: &Path| {
        let mut command = opt(campaign);
        command.arg(pressure).args(threads);
        command.arg(format!("{option}={}", path.display()));
        command
    };
    process::answer(&mut with_file("-lory-write-schedules", &written))?;
    let mut lines = fs::read_to_string(written)?
        .lines()
        .map(String::from)
        .collect_vec();
    let is_step = |line: &String| line.starts_with(' ') && !line.contains('#');
    let steps = lines.iter().positions(is_step).collect_vec();
    let [at, other] = [(); 2].map(|()| steps[rng.random_range(0..steps.len())]);
    match rng.random_range(0..8) {
        0 => lines = vec![damage(&mut rng, &lines.join("\n"))],
        1 => lines.swap(at, other),
        2 => lines[at].clear(),
        3 => lines.insert(at, lines[other].clone()),
        _ => lines[at] = damage(&mut rng, &lines[at]),
    }
    fs::write(&path, lines.join("\n"))?;
    let finding = judge(seed, &with_file("-lory-schedules", &path))?;
    if !matches!(finding, Finding::Failed(_)) {
        fs::remove_file(path)?;
    }
    Ok(finding)
}

pub fn try_options(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let (mut rng, scratch) = (ChaCha8Rng::seed_from_u64(seed), tempfile::tempdir()?);
    let manual = fs::read_to_string(project::root().join("docs/options.md"))?;
    let names = manual
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split(['`', '=']).next());
    let names = names.filter(|name| name.starts_with("-lory")).collect_vec();
    let mut option = || {
        let name = names.choose(&mut rng).copied().unwrap_or_default();
        let value = match name {
            "-lory-context" => "[n] -> { : n >= 4 and n <= 64 }",
            _ => [
                "true", "0", "1", "4,8", "4096", "none", "static", "LLVM", "^p.*t$",
            ][rng.random_range(0..9)],
        };
        match rng.random_range(0..8) {
            0..=2 => name.into(),
            3..=4 => format!("{name}={value}"),
            5..=6 => format!("{name}={}", damage(&mut rng, value)),
            _ => damage(&mut rng, &format!("{name}={value}")),
        }
    };
    // Some options name a file to write, which has to stay in the scratch folder.
    let options = [option(), option()].map(|option| {
        option
            .replace('/', "_")
            .chars()
            .take(30_000)
            .collect::<String>()
    });
    let mut command = opt(campaign);
    command
        .arg("-lory-only-func=^product$")
        .current_dir(&scratch);
    match seed % 3 {
        // LLVM's own parser refuses a name that is not Lory's, in its own words.
        0 => command.args(options.iter().filter(|option| {
            names
                .iter()
                .any(|name| option.starts_with(&format!("{name}=")))
        })),
        1 => command.env("LORY_OPTIONS", options.join(" ")),
        _ => command.env(
            "LORY_OPTIONS",
            shlex::try_join(options.iter().map(String::as_str))?,
        ),
    };
    judge(seed, &command)
}

fn judge(seed: u64, command: &Command) -> Result<Finding> {
    let passed = |transformed, outcome: &str| {
        Ok(Finding::Passed(Coverage {
            transformed,
            features: [("Outcomes", outcome.into())].into(),
            ..Coverage::default()
        }))
    };
    let is_clean =
        |stderr: &str| !stderr.contains("internal error") && !diagnostics::has_panicked(stderr);
    let fault = match process::run(command, TIME_LIMIT) {
        Ok(run) if is_clean(&run.stderr) => {
            let is_success =
                |line: &str| line.contains("remark: ") && !line.contains("not optimized");
            return passed(
                run.stderr
                    .lines()
                    .any(|line| is_success(line) && !line.contains("nothing")),
                "accepted",
            );
        }
        Err(Failure::Crash { status, stderr, .. })
            if status.code() == Some(1) && stderr.contains("lory") && is_clean(&stderr) =>
        {
            return passed(false, "refused with a message");
        }
        Ok(run) => Fault {
            kind: FaultKind::InternalError,
            details: run.stderr,
        },
        failure => Fault::of_compiler(failure)?
            .err()
            .context("a failure is a fault")?,
    };
    println!(
        "FAIL  seed {seed}: {:.2000}\n{:.2000}",
        fault.to_string(),
        process::shell_line(command)
    );
    Ok(Finding::Failed(fault.kind))
}
