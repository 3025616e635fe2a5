//! Real roots of a polynomial per lane. Coefficients start with the constant.

use super::lanes::{Lanes, array};

/// The roots of a cubic. The first is real; the others are NaN where they are complex.
#[inline(always)]
pub fn cubic_roots<V: Lanes>(cubic: [V; 4]) -> [V; 3] {
    let inverse = cubic[3].recip();
    let [c, b, a] = array![i in 0..3 => cubic[i] * inverse];
    // With t = x + a/3 it is t³ + p t + q. Newton's method meets the outermost root from outside
    // without overshooting, and that root is simple unless all three coincide.
    let shift = a * (1.0 / 3.0);
    let p = b - a * shift;
    let q = shift * (shift * shift * 2.0 - b) + c;
    let quarter = q.abs().sqrt().sqrt();
    let mut t = ((-p).max(p.constant(0.0)) + quarter * quarter * quarter).sqrt().copysign(-q);
    for _ in 0..100 {
        let step = t.mul_add(t, p).mul_add(t, q) / (t * 3.0).mul_add(t, p);
        t = t - step.or_zero(step.is_number());
        if V::bits((t.abs() * 1e-8).below(step.abs())) == 0 {
            break;
        }
    }
    let gap = (t * t * -0.75 - p).sqrt();
    [t - shift, t * -0.5 + gap - shift, t * -0.5 - gap - shift]
}

/// The value and the slope at `x`.
#[inline(always)]
fn evaluate<V: Lanes>(polynomial: &[V], x: V) -> (V, V) {
    let (mut value, mut slope) = (polynomial[polynomial.len() - 1], x.constant(0.0));
    for &coefficient in polynomial.iter().rev().skip(1) {
        slope = slope.mul_add(x, value);
        value = value.mul_add(x, coefficient);
    }
    (value, slope)
}

/// The roots in `[-1, 1)` of a polynomial with `N` coefficients, ascending and padded with 1, and
/// the most that any lane has.
///
/// A polynomial is monotonic between the roots of its derivative, so the roots of each derivative
/// bracket those of the one before.
#[inline(always)]
pub fn roots_within_one<V: Lanes, const N: usize>(polynomial: [V; N]) -> ([V; N], usize) {
    let one = polynomial[0].constant(1.0);
    let mut derivatives = [polynomial; N];
    for order in 1..N - 1 {
        for i in 0..N - order {
            derivatives[order][i] = derivatives[order - 1][i + 1] * (i + 1) as f64;
        }
    }
    let (mut roots, mut count) = ([one; N], 0);
    for order in (0..N - 1).rev() {
        let current = &derivatives[order][..N - order];
        let mut brackets = [Bracket::new(current, -one, roots[0]); N];
        for i in 1..=count {
            brackets[i] = Bracket::new(current, roots[i - 1], roots[i]);
        }
        let brackets = &mut brackets[..=count];
        // The brackets advance together, which hides the latency of each.
        let tolerance = if order == 0 { 1e-10 } else { 1e-5 };
        for _ in 0..60 {
            let mut unsettled = 0;
            for bracket in brackets.iter_mut() {
                unsettled |= V::bits(bracket.narrow(current).above(tolerance) & bracket.has_root);
            }
            if unsettled == 0 {
                break;
            }
        }
        roots = [one; N];
        for (filled, bracket) in brackets.iter().rev().enumerate() {
            for i in (1..=filled).rev() {
                roots[i] = V::select(bracket.has_root, roots[i - 1], roots[i]);
            }
            roots[0] = V::select(bracket.has_root, bracket.guess, roots[0]);
        }
        count = 0;
        while V::bits(roots[count].below(one)) != 0 {
            count += 1;
        }
    }
    (roots, count)
}

#[derive(Clone, Copy)]
struct Bracket<V: Lanes> {
    negative: V,
    positive: V,
    guess: V,
    has_root: V::Mask,
}

impl<V: Lanes> Bracket<V> {
    #[inline(always)]
    fn new(polynomial: &[V], low: V, high: V) -> Self {
        let (rises, ends_above) =
            (evaluate(polynomial, high).0.above(0.0), evaluate(polynomial, low).0.above(0.0));
        Self {
            negative: V::select(rises, low, high),
            positive: V::select(rises, high, low),
            guess: (low + high) * 0.5,
            has_root: (rises | ends_above) & !(rises & ends_above),
        }
    }

    /// Takes Newton's step if it stays inside, else halves. Returns the length of the move.
    #[inline(always)]
    fn narrow(&mut self, polynomial: &[V]) -> V {
        let (value, slope) = evaluate(polynomial, self.guess);
        self.positive = V::select(value.above(0.0), self.guess, self.positive);
        self.negative = V::select(value.above(0.0), self.negative, self.guess);
        let newton = self.guess - value / slope;
        let inside =
            ((newton - self.negative) * (newton - self.positive)).at_most(value.constant(0.0));
        let next = V::select(inside, newton, (self.negative + self.positive) * 0.5);
        (std::mem::replace(&mut self.guess, next) - next).abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn with_roots<const N: usize>(roots: &[f64]) -> [f64; N] {
        let start = array![i in 0..N => f64::from(i == 0)];
        roots.iter().fold(
            start,
            |p, root| array![i in 0..N => if i > 0 { p[i - 1] } else { 0.0 } - root * p[i]],
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

        #[test]
        fn all_three_roots_of_a_cubic_are_found(low in -50.0..50.0, a in 0.1..30.0, b in 0.1..30.0) {
            let truth = [low, low + a, low + a + b];
            let mut found = cubic_roots(with_roots(&truth));
            found.sort_by(f64::total_cmp);
            prop_assert!((0..3).all(|i| (found[i] - truth[i]).abs() < 1e-7));
        }

        #[test]
        fn just_the_roots_within_one_are_found(gaps in prop::array::uniform10(0.02..0.6)) {
            let truth: Vec<f64> = (0..10).map(|i| gaps[..=i].iter().sum::<f64>() - 1.7).collect();
            let inside: Vec<_> = truth.iter().filter(|root| root.abs() < 1.0).collect();
            let (found, count) = roots_within_one::<f64, 11>(with_roots(&truth));
            prop_assert_eq!(count, inside.len());
            prop_assert!((0..count).all(|i| (found[i] - inside[i]).abs() < 1e-7));
        }
    }
}
