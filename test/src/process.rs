//! Runs child processes: under a time limit and measured, or with their output shown as it comes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use itertools::Itertools;
use wait4::Wait4;

/// The status with which coreutils' `timeout` reports that time ran out.
const TIMED_OUT: i32 = 124;
const MOST_LINES_SHOWN: usize = 30;

/// What a process that succeeded left behind. The resources include those of its children.
#[derive(Debug)]
pub struct Finished {
    pub stdout: String,
    pub stderr: String,
    pub cpu_time: Duration,
    pub peak_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("ran past {} s: {command}", limit.as_secs())]
    Hang { command: String, limit: Duration },
    #[error("ended with {status}: {command}\n{stderr}")]
    Crash {
        command: String,
        status: ExitStatus,
        stderr: String,
    },
    #[error("could not run a process: {0}")]
    System(#[from] io::Error),
}

pub fn run(command: &Command, limit: Duration) -> Result<Finished, Failure> {
    // Files rather than pipes, which would fill up while we wait.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut limited = with_time_limit(command, limit);
    limited
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let wait4::ResUse { status, rusage } = limited.spawn()?.wait4()?;
    let (stdout, stderr) = (read_back(stdout)?, read_back(stderr)?);
    match status.code() {
        Some(0) => Ok(Finished {
            stdout,
            stderr,
            cpu_time: rusage.utime + rusage.stime,
            peak_bytes: rusage.maxrss,
        }),
        Some(TIMED_OUT) => Err(Failure::Hang {
            command: shell_line(command),
            limit,
        }),
        _ => {
            let lines = stderr.lines().filter(|line| !line.contains("remark: "));
            let stderr = lines.take(MOST_LINES_SHOWN).join("\n");
            Err(Failure::Crash {
                command: shell_line(command),
                status,
                stderr,
            })
        }
    }
}

/// `timeout` also ends the command's own children, such as a compiler driver's front end.
fn with_time_limit(command: &Command, limit: Duration) -> Command {
    let mut limited = Command::new("timeout");
    limited
        .arg("--kill-after=5")
        .arg(limit.as_secs_f64().to_string());
    limited.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => limited.env(name, value),
            None => limited.env_remove(name),
        };
    }
    if let Some(directory) = command.get_current_dir() {
        limited.current_dir(directory);
    }
    limited
}

fn read_back(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The command as one would paste it into a shell.
pub fn shell_line(command: &Command) -> String {
    let quote = |word: &std::ffi::OsStr| {
        let word = word.to_string_lossy();
        shlex::try_quote(&word).map_or_else(|_| word.to_string(), |quoted| quoted.into_owned())
    };
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}={}", name.display(), quote(value?))));
    variables
        .chain(
            [command.get_program()]
                .into_iter()
                .chain(command.get_args())
                .map(quote),
        )
        .join(" ")
}

/// The trimmed standard output of a quick query.
pub fn answer(command: &mut Command) -> anyhow::Result<String> {
    let output = command
        .output()
        .with_context(|| format!("running {}", shell_line(command)))?;
    ensure!(
        output.status.success(),
        "{}: {}",
        shell_line(command),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Hands over each line of standard output as it comes. Returns whether the command succeeded.
pub fn stream(command: &mut Command, mut on_line: impl FnMut(&str)) -> anyhow::Result<bool> {
    let spawned = command.stdout(Stdio::piped()).spawn();
    let mut child = spawned.with_context(|| format!("running {}", shell_line(command)))?;
    for line in BufReader::new(child.stdout.take().expect("it is piped")).split(b'\n') {
        on_line(&String::from_utf8_lossy(&line?));
    }
    Ok(child.wait()?.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).env("WORDS", "two words");
        command
    }

    #[test]
    fn tells_success_crash_and_hang_apart() {
        let ample = Duration::from_secs(30);
        assert_eq!(
            run(&shell("echo $WORDS"), ample).unwrap().stdout,
            "two words\n"
        );
        assert!(matches!(
            run(&shell("kill -SEGV $$"), ample),
            Err(Failure::Crash { .. })
        ));
        assert!(matches!(
            run(&shell("sleep 30"), Duration::from_millis(50)),
            Err(Failure::Hang { .. })
        ));
    }

    #[test]
    fn a_shell_line_repeats_the_command() {
        let line = shell_line(&shell("echo \"$WORDS\""));
        assert_eq!(
            answer(Command::new("sh").args(["-c", &line])).unwrap(),
            "two words"
        );
    }
}
