//! Finding the specimens that were digitised from the other side.

use crate::similarity::{Comparison, mirrors, nearest_rotation};

/// A shape's squared Procrustes distances from the mean, as it is and mirrored.
#[derive(Clone, Copy, Debug)]
pub struct Hand {
    /// Whether it is the mirror image that is nearer.
    mirrored: bool,
    nearer: f64,
    farther: f64,
}

impl Hand {
    pub fn of<const D: usize>(comparison: &Comparison<D>) -> Self {
        let mut reflected = *comparison;
        reflected.moments.cross.column_mut(0).neg_mut();
        let [own, other] = [comparison, &reflected].map(|comparison| {
            1.0 - comparison.cosine(&nearest_rotation(&comparison.moments.cross, false)).powi(2)
        });
        let mirrored = mirrors(&comparison.moments.cross);
        Self { mirrored, nearer: own.min(other), farther: own.max(other) }
    }
}

/// The shapes of the rarer hand that are twice as near to the mean when mirrored.
///
/// There are none if the set passes smoothly from one hand to the other, as a line does that bends
/// both ways: some of its shapes are then almost their own mirror images.
pub fn odd_ones(hands: &[Hand]) -> Vec<usize> {
    let mut margins: Vec<f64> = hands.iter().map(|hand| hand.farther - hand.nearer).collect();
    margins.sort_unstable_by(f64::total_cmp);
    if margins[margins.len() / 20] < 0.3 * margins[margins.len() / 2] {
        return Vec::new();
    }
    let mirrored = hands.iter().filter(|hand| hand.mirrored).count();
    let rare =
        if 2 * mirrored == hands.len() { !hands[0].mirrored } else { 2 * mirrored < hands.len() };
    let is_odd = |hand: Hand| hand.mirrored == rare && hand.farther > 4.0 * hand.nearer + 1e-9;
    (0..hands.len()).filter(|&index| is_odd(hands[index])).collect()
}
