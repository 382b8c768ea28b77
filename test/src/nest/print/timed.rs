//! Prints a kernel as a program that times it. With `-DCOPY=NAME` the file is the kernel under that name;
//! without, it is the driver, which calls the copies `plain`, `lory` and `traced` on the same arrays.

use super::{PRELUDE, Printer};
use crate::nest::ValidKernel;

const LINKAGE: &str = "
#ifdef COPY
#define SHARED extern
#else
#define SHARED
#endif
_Noreturn void stop(void);
";

pub fn timed_program(kernel: &ValidKernel) -> String {
    let mut printer = Printer::new(kernel, "kernel");
    let body = printer.body();
    printer.globals("SHARED ");
    printer.line("#ifdef COPY");
    printer.function("KERNEL COPY", &body);
    printer.line("#else");
    let parameters = printer.parameters().join(", ");
    printer.line(&format!(
        "typedef void Copy({parameters});\n\n{}",
        include_str!("timing.h")
    ));
    printer.braced("static void drive(Copy *copy)", |printer| {
        printer.call(0, "start_clock(), copy")
    });
    printer.line("#endif");
    format!("{PRELUDE}{LINKAGE}{}", printer.text)
}
