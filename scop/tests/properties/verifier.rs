//! The verifier passes every generated model, and names each kind of damage to one.

use lory_properties::Trials;
use lory_properties::nests::nest;
use lory_scop::{AccessKind, ArrayId, LoopId, Node, Scop, Type, verify};
use proptest::prelude::*;

type Damage = fn(&mut Scop);

/// No generated nest has this loop.
const FOREIGN_LOOP: LoopId = LoopId(5);

const DAMAGES: [(&str, Damage); 9] = [
    ("statements are out of order", |scop| {
        scop.statements.insert(
            0,
            lory_scop::Statement {
                position: 9,
                ..scop.statements[0].clone()
            },
        )
    }),
    ("S0: the domain has the wrong depth", |scop| {
        scop.statements[0].loops.push(FOREIGN_LOOP)
    }),
    ("T: the domain has the wrong name", |scop| {
        scop.statements[0].name = "T".into()
    }),
    ("S0: an access does not fit its array", |scop| {
        scop.statements[0].accesses[0].array = ArrayId(9)
    }),
    ("S0: an access does not fit its array", |scop| {
        scop.statements[0].accesses[0].subscripts = Some(vec![0.into()])
    }),
    ("S0: an access does not fit its array", |scop| {
        scop.statements[0].accesses[0].subscripts = Some(vec![0.into(), FOREIGN_LOOP.into()])
    }),
    ("S0: a node uses a later one", |scop| {
        scop.statements[0].body.swap(1, 2)
    }),
    ("S0: a node makes the wrong kind of access", |scop| {
        scop.statements[0].accesses[0].kind = AccessKind::MustWrite
    }),
    ("S0: an index is out of scope", |scop| {
        scop.statements[0]
            .body
            .push(Node::Index(FOREIGN_LOOP.into(), Type::INDEX))
    }),
];

#[test]
fn each_damage_is_named() {
    Trials {
        cases: 200,
        least: 10,
    }
    .check((nest(), 0..DAMAGES.len()), |(nest, chosen), census| {
        let (mut scop, (complaint, damage)) = (nest.model(None)?, DAMAGES[chosen]);
        prop_assert_eq!(verify(&scop), [""; 0]);
        damage(&mut scop);
        prop_assert_eq!(verify(&scop), [complaint]);
        (0..DAMAGES.len())
            .for_each(|index| census.note(&format!("damage {index}"), index == chosen));
        Ok(())
    });
}
