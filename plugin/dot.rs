//! The control-flow graph for Graphviz, with each region as a coloured cluster.

use std::path::Path;

use itertools::Itertools;
use llvm::{BlockId, Host};
use lory_analysis::Detection;

use crate::files;

const REGION_COLOURS: [&str; 4] = ["palegreen", "lightblue", "khaki", "plum"];
const REJECTED_COLOUR: &str = "mistyrose";

/// What a block shows.
#[derive(Clone, Copy)]
pub enum Detail {
    Names,
    Instructions,
}

pub fn write(host: &Host, detection: &Detection, detail: Detail) {
    let prefix = match detail {
        Detail::Names => "scopsonly",
        Detail::Instructions => "scops",
    };
    let name = format!(
        "{prefix}.{}.dot",
        files::function_part(&detection.function.name)
    );
    files::write(host, Path::new(&name), &graph(host, detection, detail));
}

/// A string of the DOT language, with its lines flush left.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\l")
    )
}

fn graph(
    host: &Host,
    Detection {
        function,
        regions,
        rejections,
    }: &Detection,
    detail: Detail,
) -> String {
    let mut lines = vec![
        format!("digraph {} {{", quoted(&function.name)),
        "  node [shape=box, fontname=monospace, style=filled, fillcolor=white];".into(),
    ];
    for block in (0..function.blocks.len()).map(BlockId) {
        let text = match detail {
            Detail::Names => function[block].name.clone(),
            Detail::Instructions => host.block_text(function, block).trim().into(),
        };
        let rejection = rejections
            .iter()
            .find(|(id, _)| function[*id].header == block);
        let (note, colour) = rejection.map_or_else(Default::default, |(_, why)| {
            (
                format!("rejected: {}\n", why.explain(host, function)),
                format!(", fillcolor={REJECTED_COLOUR}"),
            )
        });
        lines.push(format!(
            "  b{} [label={}{colour}];",
            block.0,
            quoted(&format!("{text}\n{note}"))
        ));
        lines.extend(
            function[block]
                .successors
                .iter()
                .map(|next| format!("  b{} -> b{};", block.0, next.0)),
        );
    }
    for ((index, region), colour) in regions
        .iter()
        .enumerate()
        .zip(REGION_COLOURS.iter().cycle())
    {
        let blocks = region
            .cfg
            .blocks
            .iter()
            .map(|block| format!("b{};", block.0))
            .join(" ");
        let label = quoted(&region.cfg.name(function));
        lines.push(format!(
            "  subgraph cluster_{index} {{ label={label}; style=filled; color={colour}; {blocks} }}"
        ));
    }
    lines.push("}\n".into());
    lines.join("\n")
}
