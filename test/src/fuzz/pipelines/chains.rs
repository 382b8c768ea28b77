//! Stages that pass their results on through temporary arrays, at times with an obstacle that keeps Lory from shrinking
//! such an array to a ring buffer of rows.

use itertools::Itertools;
use rand::Rng;

use super::program::{Builder, block};
use super::stages::{Contents, Grid, Margins, nest, stage};

struct Temporary {
    grid: Grid,
    contents: Contents,
    allocation: String,
    release: String,
}

/// Where a temporary is allocated.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    OutsideSteps,
    StartOfStep,
    BetweenStages,
}

/// The statements before and after a part of a kernel.
#[derive(Default)]
struct Scope {
    start: Vec<String>,
    end: Vec<String>,
}

impl Scope {
    fn around(&self, code: String) -> String {
        self.start.iter().chain([&code]).chain(&self.end).join("\n")
    }
}

pub fn chain(builder: &mut Builder) -> String {
    builder.note("chain");
    let has_steps = builder.draws(0.3, "time loop");
    let (mut kernel, mut step) = (Scope::default(), Scope::default());
    let (mut stages, mut releases) = (Vec::new(), Vec::new());
    let mut sources = vec![Grid::whole("C"), Grid::whole("A")];
    // The temporaries that hold values from one step to the next.
    let mut lasting: Vec<Grid> = Vec::new();

    let count = builder.pick(&[1, 1, 2, 2, 3]);
    for (number, name) in ["T0", "T1", "T2"].into_iter().take(count).enumerate() {
        let Temporary {
            mut grid,
            contents,
            allocation,
            release,
        } = temporary(builder, name);
        let place = builder.pick(&[
            Place::OutsideSteps,
            Place::OutsideSteps,
            Place::StartOfStep,
            Place::BetweenStages,
        ]);
        let scope = if place == Place::OutsideSteps {
            &mut kernel
        } else {
            &mut step
        };
        match place {
            Place::BetweenStages => stages.push(allocation),
            _ => scope.start.push(allocation),
        }
        scope.end.push(release.clone());
        if has_steps && place == Place::OutsideSteps && contents == Contents::Values {
            if builder.draws(0.6, "carried across steps") {
                let early = stage(
                    builder,
                    &Grid::whole("C"),
                    Contents::Values,
                    &[grid.clone()],
                );
                stages.push(early.code);
            }
            lasting.extend((!release.is_empty()).then(|| grid.clone()));
        }
        releases.push(release);

        let escapes = builder.draws(0.06, "address escapes");
        stages.extend(escapes.then(|| format!("escaped[{number}] = {name};")));
        let producer = stage(builder, &grid, contents, &sources);
        stages.push(producer.code);
        if contents == Contents::Undefined || !builder.draws(0.75, "borders read") {
            grid.margins = producer.margins;
        }
        let (has_values, offset) = grid.corner(builder);
        if escapes {
            let code = format!("if ({has_values}) sum += peek({number}, {offset});");
            if builder.chance(0.5) {
                stages.push(code);
            } else {
                step.end.insert(0, code);
            }
        } else if builder.draws(0.08, "read afterwards") {
            let code = format!("if ({has_values}) sum += hash({name}[{offset}]);");
            let is_late = place == Place::OutsideSteps && contents == Contents::Values;
            let scope = if is_late { &mut kernel } else { &mut step };
            scope.end.insert(0, code);
        }
        if builder.draws(0.08, "exit between stages") {
            let test = builder.pick(&["steps == 2", "n == 9", "A[1] > 70"]);
            let exit = if builder.chance(0.5) {
                "leave();".into()
            } else {
                releases.concat() + " return sum + 1;"
            };
            stages.push(block(&format!("if ({test})"), &exit));
        }
        sources.push(grid);
    }

    let result = builder.pick(&["A", "B", "B"]);
    sources.retain(|source| source.name != result);
    stages.push(stage(builder, &Grid::whole(result), Contents::Values, &sources).code);
    let step_code = step.around(stages.join("\n"));
    if !has_steps {
        return kernel.around(step_code);
    }
    let pair = match &lasting[..] {
        [first, second, ..] if first.padding == second.padding => [first.name, second.name],
        _ => ["A", "B"],
    };
    let mut swap = String::new();
    // C leaves an assignment between two `restrict` pointers of one block undefined.
    let may_swap = pair[0] != "A" || !builder.is_restrict;
    if may_swap && builder.draws(0.5, "pointers swapped") {
        let [first, second] = pair;
        swap = format!("elem *spare = {first}; {first} = {second}; {second} = spare;");
    }
    let head = "for (int t = 0; t < steps; t++)";
    kernel.around(block(head, &format!("{step_code}\n{swap}")))
}

fn temporary(builder: &mut Builder, name: &'static str) -> Temporary {
    let grid = Grid {
        padding: builder.pick(&[0, 0, 0, 0, 1, 2]),
        ..Grid::whole(name)
    };
    let extents = grid.extents(builder.rank);
    let count = format!("(size_t){}", extents.join(" * "));
    let mut contents = Contents::Undefined;
    let mut release = format!("free({name});");
    let mut allocation = if builder.draws(0.2, "array on the stack") {
        builder.require_positive_sizes();
        release.clear();
        format!("elem {name}_array[{count}], *{name} = {name}_array;\n")
    } else if builder.draws(0.35, "calloc") {
        contents = Contents::Values;
        format!("elem *{name} = calloc({count}, sizeof(elem));\n")
    } else {
        format!("elem *{name} = malloc({count} * sizeof(elem));\n")
    };
    if !release.is_empty() && builder.draws(0.15, "allocation tested") {
        allocation += &format!("if (!{name}) {};\n", builder.pick(&["abort()", "return 9"]));
    }
    if contents == Contents::Undefined && builder.draws(0.25, "memset") {
        contents = Contents::Values;
        let byte = u8::from(builder.draws(0.25, "filled beforehand")) * 66;
        allocation += &format!("memset({name}, {byte}, {count} * sizeof(elem));");
    } else if builder.draws(0.06, "filled beforehand") {
        contents = Contents::Values;
        let offset = grid.offset(&["i", "j", "k"].map(String::from)[..builder.rank]);
        let fill = format!("{name}[{offset}] = {};", builder.rng.random_range(1..9));
        allocation += &nest(builder, Margins::default(), fill);
    }
    Temporary {
        grid,
        contents,
        allocation,
        release,
    }
}
