//! Finds the few selectors that could cover another, so that not every pair is compared.
//!
//! A pattern covers a name only if each text between its stars is in that name. So a selector is filed under the rarest
//! such text, and found by the parts of the other's names.

use std::collections::{BTreeSet, HashMap};

use crate::language::{NamePattern, Selector};

/// A piece of a name, with the position of its key in [`names`].
type Clue<'a> = (usize, &'a str);

pub(super) struct Rivals<'a> {
    /// The positions of selectors in ascending order, by their condition and clue.
    filed: HashMap<(Option<&'a str>, Option<Clue<'a>>), Vec<usize>>,
    /// Of the clues in use.
    lengths: BTreeSet<usize>,
}

impl<'a> Rivals<'a> {
    pub(super) fn new(selectors: &[Selector<'a>]) -> Self {
        let mut counts = HashMap::<Clue<'_>, usize>::new();
        for (key, patterns) in selectors.iter().flat_map(|&selector| names(selector)) {
            spellings(patterns).flat_map(pieces).for_each(|piece| *counts.entry((key, piece)).or_default() += 1);
        }
        // One for each spelling, as any of them may be the one that covers.
        let clues_of = |(key, patterns): (usize, &'a [NamePattern])| {
            let rarest = |spelling| pieces(spelling).map(|piece| (key, piece)).min_by_key(|clue| counts[clue]);
            spellings(patterns).map(rarest).collect::<Option<Vec<_>>>()
        };
        let mut rivals = Self { filed: HashMap::new(), lengths: BTreeSet::new() };
        for (position, &selector) in selectors.iter().enumerate() {
            let clues = names(selector).filter_map(clues_of).filter(|clues| !clues.is_empty());
            let clues = clues.min_by_key(|clues| clues.iter().map(|clue| counts[clue]).sum::<usize>());
            for clue in clues.map_or(vec![None], |clues| clues.into_iter().map(Some).collect()) {
                rivals.lengths.extend(clue.map(|(_, piece)| piece.len()));
                rivals.filed.entry((selector.when.map(|when| when.as_str()), clue)).or_default().push(position);
            }
        }
        rivals
    }

    /// Lists of positions, among which is each selector that covers `narrow`.
    pub(super) fn of(&self, narrow: Selector<'a>) -> Vec<&[usize]> {
        let mut clues = BTreeSet::from([None]);
        for (key, patterns) in names(narrow) {
            // What covers all of its spellings covers the first. With none, it selects nothing and needs no rival.
            let name = spellings(patterns).next().unwrap_or_default();
            for &length in self.lengths.range(..=name.len()) {
                let parts = (0..=name.len() - length).filter_map(|start| name.get(start..start + length));
                clues.extend(parts.map(|part| Some((key, part))));
            }
        }
        let conditions = [None].into_iter().chain(narrow.when.map(|when| Some(when.as_str())));
        let places = conditions.flat_map(|when| clues.iter().map(move |&clue| (when, clue)));
        places.filter_map(|place| self.filed.get(&place)).map(Vec::as_slice).collect()
    }
}

fn names(selector: Selector<'_>) -> impl Iterator<Item = (usize, &[NamePattern])> {
    [selector.tool, selector.server, selector.tag].into_iter().enumerate().filter_map(|(key, all)| Some((key, all?)))
}

fn spellings(patterns: &[NamePattern]) -> impl Iterator<Item = &str> {
    patterns.iter().flat_map(NamePattern::alternatives)
}

fn pieces(spelling: &str) -> impl Iterator<Item = &str> {
    spelling.split('*').filter(|piece| !piece.is_empty())
}
