//! The file's syntax, without any model.

use lory_schedule::Script;
use lory_schedule::file::{self, Key};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// What format 1 can say. Every later release must read it.
const FORMAT_1: &str = include_str!("format-1.schedules");

fn steps(text: &str) -> Vec<(Key, Option<String>)> {
    let entries = file::parse(text).unwrap().into_iter();
    (entries.map(|entry| (entry.key, entry.script.map(|script| script.to_string())))).collect()
}

#[test]
fn each_step_prints_as_it_is_written() {
    let is_step = |line: &&str| line.starts_with("  ") && *line != "  keep";
    let written: Vec<&str> = FORMAT_1.lines().filter(is_step).map(str::trim).collect();
    let printed: String = steps(FORMAT_1)
        .into_iter()
        .filter_map(|entry| entry.1)
        .collect();
    assert_eq!(printed.lines().collect::<Vec<_>>(), written);
    assert_eq!(written.len(), 20);
}

#[test]
fn any_name_and_comment_stays_text() {
    let key = Key {
        function: "a \"b\" # c\nregion ü".into(),
        target: "x".into(),
        model: u64::MAX,
    };
    let script = Script::parse(["reverse S0.i0"]).unwrap();
    let comment = ["f.c\n  unroll S0.i0 by 2\r".into()];
    let text = file::with_entry("", &key, &comment, Some(&script)).unwrap();
    assert_eq!(
        steps(&text.unwrap()),
        [(key, Some("reverse S0.i0\n".into()))]
    );
}

#[test]
fn damage_names_its_line_and_cause() {
    let head = "region \"f\" for \"t\" model 1";
    let cases = [
        ("tile S0", "2: expected 'region', but found 'tile'"),
        (
            "region f",
            "2: expected the function's symbol in straight double quotes",
        ),
        (
            "HEAD\n\nvectorize S0.i0 by 3",
            "4: 3 lanes are no power of two",
        ),
        ("HEAD\norder S0 S0", "3: S0 is named twice"),
        (
            "HEAD\nreverse S0.i0 now",
            "3: expected the end of the line, but found 'now'",
        ),
        (
            "HEAD\nreverse S0.i0\nkeep",
            "4: 'keep' must be a region's only step",
        ),
        (
            "HEAD\nkeep\nHEAD",
            "4: line 2 has another schedule for the same region",
        ),
    ];
    for (text, damage) in cases {
        let text = format!("lory schedules 1\n{}", text.replace("HEAD", head));
        assert_eq!(file::parse(&text).unwrap_err().to_string(), damage);
    }
}

#[test]
fn a_damaged_file_is_refused_or_prints_as_what_it_means() {
    let words = [
        "",
        " ",
        "\n",
        "#",
        "\"",
        "-",
        "(",
        ",",
        "|",
        "é",
        "9",
        "99999999999999999999999999999999999999999",
        "S1",
        " i1 ",
    ];
    let edits = prop::collection::vec(
        (
            0..FORMAT_1.len(),
            0..4usize,
            prop::sample::select(words.to_vec()),
        ),
        1..3,
    );
    let (accepted, refused) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let config = Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let mut text: Vec<char> = FORMAT_1.chars().collect();
        for (at, length, word) in edits {
            text.splice(
                at.min(text.len())..(at + length).min(text.len()),
                word.chars(),
            );
        }
        let text: String = text.into_iter().collect();
        match file::parse(&text) {
            Ok(entries) => {
                accepted.set(accepted.get() + 1);
                let write = |text: String, entry: &file::Entry| {
                    let changed = file::with_entry(&text, &entry.key, &[], entry.script.as_ref());
                    changed.unwrap().unwrap_or(text)
                };
                prop_assert_eq!(
                    steps(&entries.iter().fold(String::new(), write)),
                    steps(&text)
                );
            }
            Err(damage) => {
                refused.set(refused.get() + 1);
                prop_assert!((1..=text.lines().count()).contains(&damage.line));
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > 100 && refused.get() > 100);
}
