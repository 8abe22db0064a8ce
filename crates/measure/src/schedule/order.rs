//! The order in which cells take their turns.

/// The cells of each round in turn, as indices.
///
/// This is a Williams design: over `cells` rounds (twice that if odd), each cell takes each place,
/// and follows each other cell, equally often. So heat or a cold cache that one cell leaves behind
/// doesn't always fall on the same other one. The seed decides which cell takes which role.
pub(super) fn rounds(cells: usize, seed: u32) -> impl Iterator<Item = Vec<usize>> {
    let mut roles: Vec<usize> = (0..cells).collect();
    fastrand::Rng::with_seed(seed.into()).shuffle(&mut roles);
    (0..).map(move |round: usize| {
        // 0, 1, n-1, 2, n-2, ...
        let zigzag = |place: usize| if place % 2 == 1 { place / 2 + 1 } else { cells - place / 2 };
        let mut order: Vec<_> =
            (0..cells).map(|place| roles[(zigzag(place) + round) % cells]).collect();
        if cells % 2 == 1 && round % 2 == 1 {
            order.reverse();
        }
        order
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn each_cell_takes_each_place_and_follows_each_other_equally_often() {
        for cells in 2..12 {
            let (mut places, mut neighbours) = (HashMap::new(), HashMap::new());
            for order in rounds(cells, cells as u32).take(2 * cells) {
                for place in order.iter().copied().enumerate() {
                    *places.entry(place).or_insert(0) += 1;
                }
                for pair in order.windows(2) {
                    *neighbours.entry((pair[0], pair[1])).or_insert(0) += 1;
                }
            }
            assert_eq!((places.len(), neighbours.len()), (cells * cells, cells * (cells - 1)));
            assert!(places.values().chain(neighbours.values()).all(|&times| times == 2));
        }
    }

    #[test]
    fn no_cell_always_follows_the_same_one_in_the_default_three_rounds() {
        for cells in 2..30 {
            let turns: Vec<_> = rounds(cells, 7).take(3).flatten().collect();
            for cell in 0..cells {
                let turns_of_cell = (0..turns.len()).filter(|&turn| turns[turn] == cell);
                let before: Vec<_> =
                    turns_of_cell.map(|turn| turn.checked_sub(1).map(|t| turns[t])).collect();
                assert_eq!(before.len(), 3);
                assert!(before.iter().any(|other| *other != before[0]), "{cell} of {cells}");
            }
        }
    }

    #[test]
    fn the_seed_fixes_the_order() {
        assert_eq!(rounds(8, 1).next(), rounds(8, 1).next());
        assert_ne!(rounds(8, 1).next(), rounds(8, 2).next());
    }
}
