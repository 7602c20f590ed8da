//! Differences between texts, by line. The library is generic, so each further use of it would compile it again.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{ChangeTag, DiffOp};

/// After this, the difference is still true but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// What became of a line, with its position among the old lines or, if it is new, among the new ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Kept(usize),
    Gone(usize),
    New(usize),
}

/// Every line of both, in order.
pub fn compare(old: &[&str], new: &[&str]) -> Vec<Line> {
    lines(&steps(old, new), old, new)
}

/// A unified diff without file names, with `context` unchanged lines around each change.
pub fn unified(before: &str, after: &str, context: usize) -> String {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut diff = String::new();
    for hunk in similar::group_diff_ops(steps(&old, &new), context).iter().filter(|hunk| !hunk.is_empty()) {
        diff += &format!("{}\n", UnifiedHunkHeader::new(hunk));
        for line in lines(hunk, &old, &new) {
            let (sign, text) = match line {
                Line::Kept(at) => (" ", old[at]),
                Line::Gone(at) => ("-", old[at]),
                Line::New(at) => ("+", new[at]),
            };
            diff.extend([sign, text, if text.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
        }
    }
    diff
}

fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut found = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) =
        myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), Some(Instant::now() + PATIENCE));
    found.into_inner().into_inner().into_ops()
}

fn lines(steps: &[DiffOp], old: &[&str], new: &[&str]) -> Vec<Line> {
    let changes = steps.iter().flat_map(|step| step.iter_changes(old, new));
    let line = |change: similar::Change<&str>| match change.tag() {
        ChangeTag::Equal => change.old_index().map(Line::Kept),
        ChangeTag::Delete => change.old_index().map(Line::Gone),
        ChangeTag::Insert => change.new_index().map(Line::New),
    };
    changes.filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unified_diff_has_a_hunk_for_each_place() {
        let hunks = "@@ -1,2 +1,2 @@\n-a\n+A\n b\n@@ -5 +5,2 @@\n e\n+f\n\\ No newline at end of file\n";
        assert_eq!(unified("a\nb\nc\nd\ne\n", "A\nb\nc\nd\ne\nf", 1), hunks);
        assert_eq!(
            [unified("a\n", "a\n", 3), unified("", "", 3), unified("", "a\n", 3)],
            ["", "", "@@ -0,0 +1 @@\n+a\n"]
        );
    }

    #[test]
    fn the_lines_spell_both_texts() {
        let mut chance = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let mut text = || (0..chance.usize(..12)).map(|_| ["a", "b", "c"][chance.usize(..3)]).collect::<Vec<_>>();
            let (old, new, mut before, mut after) = (text(), text(), Vec::new(), Vec::new());
            for line in compare(&old, &new) {
                match line {
                    Line::Kept(at) => [&mut before, &mut after].into_iter().for_each(|text| text.push(old[at])),
                    Line::Gone(at) => before.push(old[at]),
                    Line::New(at) => after.push(new[at]),
                }
            }
            assert_eq!((before, after), (old, new));
        }
    }
}
