//! The steps by which a failing program is shrunk.

use super::{Kernel, Program, Statement};

impl Program {
    /// Each kernel alone; once one is left, that kernel without each of its statements.
    pub fn simplifications(&self) -> Vec<Program> {
        let alone = |kernel| Program {
            kernels: vec![kernel],
        };
        match self.kernels.as_slice() {
            [kernel] => without_each(&kernel.body)
                .into_iter()
                .map(|body| {
                    alone(Kernel {
                        body,
                        ..kernel.clone()
                    })
                })
                .collect(),
            kernels => kernels.iter().cloned().map(alone).collect(),
        }
    }
}

fn without_each(statements: &[Statement]) -> Vec<Vec<Statement>> {
    let mut variants = Vec::new();
    for (position, statement) in statements.iter().enumerate() {
        let (before, after) = (&statements[..position], &statements[position + 1..]);
        variants.push([before, after].concat());
        for children in statement
            .children
            .iter()
            .flat_map(|children| without_each(children))
        {
            variants.push(
                [
                    before,
                    &[Statement::block(statement.text.clone(), children)],
                    after,
                ]
                .concat(),
            );
        }
    }
    variants
}
