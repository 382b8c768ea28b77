//! A region's run-time check, in words.

use itertools::Itertools;
use lory_report::Assumption;
use lory_scop::{AssumptionReason, Cond, Names, ParamSource, Storage, Test, Threshold, Var};

use super::source_names::Renamed;

/// A test of something that has no name in the source is left out.
pub fn assumptions(renamed: &Renamed, all: &[lory_scop::Assumption]) -> Vec<Assumption> {
    let Renamed { scop, unnamed } = renamed;
    let is_unnamed = |var| unnamed.contains(&var);
    let has_unnamed_rows = |id: lory_scop::ArrayId| match scop.arrays[id].storage {
        Storage::Rows { table, .. } => is_unnamed(Var::Param(table)),
        _ => false,
    };
    const MAX_TEST_SIZE: usize = 3;
    let is_short = |test: &&Cond| {
        test.every_expr(&|expr| expr.is_linear() && expr.size() <= MAX_TEST_SIZE)
            && !matches!(test, Cond::Any(_))
            && !test.mentions(&is_unnamed)
    };
    let is_implied = |test: &Cond, reason| {
        let alike = all.iter().filter(|other| other.reason == reason);
        let mut others = alike.flat_map(|other| {
            if let Test::Holds(tests) = &other.test {
                tests.conjuncts()
            } else {
                &[]
            }
        });
        others.any(|other| match (test, other) {
            (Cond::NonNegative(margin), Cond::NonNegative(other)) => {
                (margin - other).as_constant().is_some_and(|gap| gap > 0)
            }
            _ => false,
        })
    };
    let readable = |assumption: &lory_scop::Assumption| match (&assumption.test, assumption.reason)
    {
        (Test::RowsApart { arrays, .. }, _)
            if arrays.iter().any(|(id, _)| has_unnamed_rows(*id)) =>
        {
            Vec::new()
        }
        (Test::RowsAlike { table, .. }, _) if is_unnamed(Var::Param(*table)) => Vec::new(),
        (Test::Holds(test), AssumptionReason::NoAlias) => {
            let arrays = arrays_behind(renamed, test);
            (arrays.len() > 1)
                .then(|| arrays.join(" and "))
                .into_iter()
                .collect()
        }
        (Test::Holds(test), AssumptionReason::BoundedParams) => {
            let mut params = Vec::new();
            test.visit_exprs(&mut |expr| params.extend(expr.vars()));
            let named = params.into_iter().filter(|&var| !is_unnamed(var));
            named.map(|var| scop.expr(&var.into())).collect()
        }
        (_, AssumptionReason::WorthIt(Threshold::Instances(least))) => {
            vec![format!("{least} iterations or more")]
        }
        (_, AssumptionReason::WorthIt(Threshold::Data(kibibytes))) => {
            vec![format!("more than {kibibytes} KiB of data")]
        }
        (_, AssumptionReason::WorthIt(Threshold::WorkForThreads)) => {
            vec!["enough work for threads".into()]
        }
        (Test::Holds(test), AssumptionReason::WorthIt(Threshold::LoopLength))
            if !test.conjuncts().iter().any(|test| is_short(&test)) =>
        {
            vec!["long enough loops".into()]
        }
        (Test::Holds(test), _) => {
            let tests = test
                .conjuncts()
                .iter()
                .filter(is_short)
                .filter(|test| !is_implied(test, assumption.reason));
            tests.map(|test| scop.cond(test)).collect()
        }
        (Test::RowsApart { arrays, .. }, _) => {
            vec![format!(
                "the rows of {}",
                arrays
                    .iter()
                    .map(|(id, _)| scop.arrays[*id].source_name())
                    .join(" and ")
            )]
        }
        (Test::Scan(scan), _) => {
            let bases = scan.elements().map(|element| element.base);
            let named = bases.filter(|&base| !is_unnamed(Var::Param(base)));
            named.map(|base| scop.params[base].name.clone()).collect()
        }
        (Test::RowsAlike { table, .. }, _) => {
            vec![format!(
                "the rows of {} are equally long",
                scop.params[*table].name
            )]
        }
    };
    let sorted = all.iter().sorted_by_key(|assumption| assumption.reason);
    let by_reason = sorted.chunk_by(|assumption| assumption.reason.describe());
    let described = by_reason.into_iter().map(|(reason, alike)| Assumption {
        reason: reason.into(),
        tests: alike
            .flat_map(readable)
            .filter(|test| !test.is_empty())
            .unique()
            .collect(),
    });
    described.collect()
}

/// The named arrays whose address ranges `test` compares.
fn arrays_behind<'a>(Renamed { scop, unnamed }: &'a Renamed, test: &Cond) -> Vec<&'a str> {
    let is_from = |var: Var, base: Var| {
        let Var::Param(id) = var else { return false };
        var == base
            || matches!(&scop.params[id].source, ParamSource::Derived(expr) if expr.uses(base))
    };
    let is_compared = |array: &&lory_scop::Array| {
        let Storage::Memory { base } = array.storage else {
            return false;
        };
        let base = Var::Param(base);
        !unnamed.contains(&base) && test.mentions(&|var| is_from(var, base))
    };
    scop.arrays
        .iter()
        .filter(is_compared)
        .map(|array| array.source_name())
        .unique()
        .collect()
}
