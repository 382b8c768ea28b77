//! Indented lines, for the printers.

#[derive(Default)]
pub struct Text {
    lines: Vec<String>,
    depth: usize,
}

impl Text {
    pub fn line(&mut self, line: impl std::fmt::Display) {
        self.lines
            .push(format!("{}{line}", "  ".repeat(self.depth)));
    }

    pub fn indent(&mut self) {
        self.depth += 1;
    }

    pub fn outdent(&mut self) {
        self.depth -= 1;
    }

    pub fn finish(self) -> String {
        self.lines.join("\n")
    }
}
