//! Reads what the plugin, and the programs it built, print on standard error.

/// A run-time check that passed, as `-lory-codegen-emit-rtc-print` reports it.
#[derive(Debug, PartialEq)]
pub struct PassedCheck<'a> {
    pub function: &'a str,
    pub region: &'a str,
    pub depth: u32,
    pub parallel: bool,
    /// From one.
    pub version: usize,
}

pub fn passed_checks(stderr: &str) -> impl Iterator<Item = PassedCheck<'_>> {
    stderr.lines().filter_map(|line| {
        let (place, details) = line
            .strip_prefix("lory: ")?
            .split_once(": check passed, depth ")?;
        let (function, region) = place.split_once(' ')?;
        Some(PassedCheck {
            function,
            region,
            depth: details.split(',').next()?.trim().parse().ok()?,
            parallel: details.contains("parallel"),
            version: (details.split_once(", version "))
                .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok())
                .unwrap_or(1),
        })
    })
}

/// The function of each run of a body's vector loop.
pub fn vectorized_functions(stderr: &str) -> impl Iterator<Item = &str> {
    let of_bodies = stderr.lines().filter(|line| line.contains(", body"));
    of_bodies
        .flat_map(passed_checks)
        .map(|check| check.function)
}

/// The phrases after "body vectorized 4 wide at line 18" in a remark.
pub fn body_mechanisms(remark: &str) -> impl Iterator<Item = &str> {
    let bodies = remark
        .split("; ")
        .filter(|part| part.contains("body vectorized"));
    bodies
        .flat_map(|part| part.split(", "))
        .filter(|phrase| !phrase.contains("vectorized"))
}

/// The text of each remark that `-Rpass=lory` prints.
pub fn remarks(stderr: &str) -> impl Iterator<Item = &str> {
    stderr.lines().filter_map(|line| {
        Some(
            line.split_once("remark: ")?
                .1
                .rsplit_once(" [-Rpass=lory")?
                .0,
        )
    })
}

/// A word for each phrase of a remark: `tiled` for "tiled 96x256", `expanded` for "A and B expanded".
pub fn transformations(remark: &str) -> impl Iterator<Item = &str> {
    remark
        .split(", ")
        .filter_map(|phrase| phrase.split_whitespace().find(|word| word.ends_with("ed")))
}

pub fn has_panicked(stderr: &str) -> bool {
    stderr.contains("panicked at")
}

/// The warning with which the plugin reports a panic that it contained.
pub fn plugin_warning(stderr: &str) -> Option<&str> {
    // Only the message counts: the path before it may well contain the project's name.
    let names_plugin = |(_, message): (&str, &str)| message.to_lowercase().contains("lory");
    stderr.lines().find(|line| {
        has_panicked(line)
            || line.split_once("warning:").is_some_and(names_plugin)
            || line.starts_with("lory: warning")
    })
}

/// The seconds that a timed program spent in its kernel.
pub fn kernel_seconds(stderr: &str) -> Option<f64> {
    stderr
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("time:")?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_checks_that_passed() {
        let stderr = "lory: f for.cond---exit: check passed, depth 3, parallel, version 2 of 3\n\
                      lory: g r: check failed\n\
                      lory: h r: check passed, depth 12\n";
        let expected = [
            PassedCheck {
                function: "f",
                region: "for.cond---exit",
                depth: 3,
                parallel: true,
                version: 2,
            },
            PassedCheck {
                function: "h",
                region: "r",
                depth: 12,
                parallel: false,
                version: 1,
            },
        ];
        assert_eq!(passed_checks(stderr).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn reads_the_transformations_of_our_remarks() {
        let stderr = "a.c:3:1: remark: interchanged, tiled 96x256, vectorized 8 wide [-Rpass=lory]\n\
                      a.c:9:1: remark: unrolled loop [-Rpass=loop-unroll]\n";
        let words: Vec<_> = remarks(stderr).flat_map(transformations).collect();
        assert_eq!(words, ["interchanged", "tiled", "vectorized"]);
    }

    #[test]
    fn a_path_does_not_make_a_warning_ours() {
        assert_eq!(
            plugin_warning("/src/lory/a.c:1:1: warning: unused variable"),
            None
        );
        assert!(plugin_warning("a.c:1:1: warning: Lory failed on this nest").is_some());
    }
}
