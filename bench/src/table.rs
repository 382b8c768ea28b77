//! A Markdown table that prints each row as soon as it is measured, and ends with geometric means.

use anyhow::Result;
use itertools::Itertools;
use lory_test::score::Score;

pub struct Column(pub &'static str, pub Unit);

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Megabytes,
    Count,
    /// A ratio where more is better.
    Speedup,
    /// A ratio where less is better.
    Cost,
    Share,
}

impl Unit {
    fn format(self, value: Option<f64>) -> String {
        match (self, value) {
            (_, None) => "-".to_owned(),
            (Self::Seconds, Some(value)) => format!("{value:.4} s"),
            (Self::Megabytes, Some(value)) => format!("{value:.0} MB"),
            (Self::Count, Some(value)) => format!("{value:.0}"),
            (Self::Cost, Some(value)) if value < 1.2 => format!("{value:.3}x"),
            (Self::Speedup | Self::Cost, Some(value)) => format!("{value:.2}x"),
            (Self::Share, Some(value)) => format!("{:.0}%", 100.0 * value),
        }
    }

    fn worst(self, values: &[f64]) -> Option<f64> {
        let values = values.iter().copied();
        match self {
            Self::Seconds | Self::Megabytes | Self::Count => None,
            Self::Speedup | Self::Share => values.reduce(f64::min),
            Self::Cost => values.reduce(f64::max),
        }
    }
}

/// A value for each column; none where a contestant did not take part.
pub type Row = Vec<Option<f64>>;

pub struct Table {
    pub title: String,
    columns: &'static [Column],
    filter: Option<String>,
    pub rows: Vec<(String, Row)>,
    failures: usize,
    note: Option<String>,
}

impl Table {
    pub fn new(title: &str, columns: &'static [Column], filter: Option<String>) -> Self {
        Self {
            title: title.to_owned(),
            columns,
            filter,
            rows: Vec::new(),
            failures: 0,
            note: None,
        }
    }

    /// Measures and prints a row, unless the filter leaves it out.
    pub fn add(&mut self, name: &str, measure: impl FnOnce() -> Result<Row>) {
        if self
            .filter
            .as_ref()
            .is_some_and(|filter| !name.contains(filter))
        {
            return;
        }
        if self.rows.is_empty() && self.failures == 0 {
            println!("\n### {}\n", self.title);
            print_line(
                "Program",
                self.columns.iter().map(|column| column.0.to_owned()),
            );
            print_line("---", self.columns.iter().map(|_| "---:".to_owned()));
        }
        match measure() {
            Ok(row) => {
                self.print_row(name, &row);
                self.rows.push((name.into(), row));
            }
            Err(error) => {
                print_line(name, self.columns.iter().map(|_| "failed".to_owned()));
                eprintln!("error: {name}: {error:#}");
                self.failures += 1;
            }
        }
    }

    pub fn with_note(self, note: Option<String>) -> Self {
        Self { note, ..self }
    }

    pub fn finish(self) -> Score {
        if self.rows.len() > 1 {
            let values = |index: usize| {
                self.rows
                    .iter()
                    .filter_map(|(_, row)| row[index])
                    .collect_vec()
            };
            let columns = || {
                self.columns
                    .iter()
                    .enumerate()
                    .map(|(index, column)| (column.1, values(index)))
            };
            self.print_row(
                "**geomean**",
                &columns()
                    .map(|(_, values)| geometric_mean(&values))
                    .collect(),
            );
            self.print_row(
                "**worst**",
                &columns()
                    .map(|(unit, values)| unit.worst(&values))
                    .collect(),
            );
        }
        if let Some(note) = &self.note {
            println!("\n{note}");
        }
        Score {
            passed: self.rows.len(),
            failed: self.failures,
        }
    }

    fn print_row(&self, name: &str, row: &Row) {
        print_line(
            name,
            self.columns
                .iter()
                .zip_eq(row)
                .map(|(column, &value)| column.1.format(value)),
        );
    }
}

fn print_line(name: &str, cells: impl Iterator<Item = String>) {
    println!(
        "| {name:<46} | {} |",
        cells.map(|cell| format!("{cell:>12}")).join(" | ")
    );
}

fn geometric_mean(values: &[f64]) -> Option<f64> {
    let logarithms: f64 = values.iter().map(|value| value.ln()).sum();
    (!values.is_empty()).then(|| (logarithms / values.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_and_an_equal_loss_cancel() {
        assert!((geometric_mean(&[4.0, 0.25, 1.0]).unwrap() - 1.0).abs() < 1e-12);
        assert_eq!(geometric_mean(&[]), None);
    }
}
