//! Property test: mutations of valid inputs never cause a parser to panic.

use proptest::{collection::vec, prelude::*, sample::Index};

use crate::{parsers::PARSERS, support::make_proptest_config};

#[test]
fn mutated_and_truncated_inputs_do_not_panic() {
    let byte = prop_oneof![Just(0), Just(255), Just(127), any::<u8>()];
    let mutations = (
        any::<Index>(),
        vec((any::<Index>(), byte), 0..6),
        prop::option::weighted(0.2, any::<Index>()),
    );
    for parser in &PARSERS {
        let seeds = (parser.seeds)();
        proptest!(make_proptest_config(400), |((seed, mutations, truncation) in &mutations)| {
            let mut bytes = seed.get(&seeds).clone();
            mutations.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
            bytes.truncate(truncation.map_or(usize::MAX, |truncation| truncation.index(bytes.len())));
            (parser.parse)(&bytes);
        });
        println!("parser {}: no panic", parser.name);
    }
}
